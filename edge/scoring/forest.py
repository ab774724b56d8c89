"""A random forest, exported to ONNX."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge.errors import CorruptModelError
from edge.scoring.runtime import load_onnx_graph, require_finite_values
from edge.signature import Float64Array

_SELF_TEST_TOLERANCE = 1e-4


class Forest(msgspec.Struct, frozen=True, eq=False):
    onnx: NDArray[np.uint8]
    # The mean over the references. It is imputed for a probe without pressure.
    mean_pressure_features: NDArray[np.float32] = msgspec.field(name="usual")
    # The mean probability of the cohort, when its pressure features are imputed.
    imputation_bias: float = msgspec.field(name="usual_pressure_gift")
    # A known-answer test: an input, and scikit-learn's prediction for it.
    test_input: NDArray[np.float16] = msgspec.field(name="probe")
    expected_output: float = msgspec.field(name="probe_answer")


class ForestSession:
    """A forest in onnxruntime. Construction runs its known-answer test."""

    def __init__(self, forest: Forest) -> None:
        try:
            self._run_graph = load_onnx_graph(forest.onnx.tobytes())
            actual_output = self.predict_probability(forest.test_input)
        except Exception as error:  # onnxruntime's errors share no base class
            raise CorruptModelError(f"onnxruntime cannot run its forest: {error}") from None
        if not abs(actual_output - forest.expected_output) < _SELF_TEST_TOLERANCE:
            raise CorruptModelError(
                f"onnxruntime gives {actual_output:.4f} for a known input "
                f"whose expected output is {forest.expected_output:.4f}"
            )

    def predict_probability(self, features: Float64Array | NDArray[np.float16]) -> float:
        """Return the fraction of the trees' votes for the enrolled user."""
        row = require_finite_values(features.astype(np.float32))
        return float(self._run_graph(row[None])[0, 0])
