"""Fit a random forest with scikit-learn, and export it with skl2onnx."""

import numpy as np
import sklearn
from numpy.typing import NDArray
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from edge.scoring.forest import Forest, ForestSession
from edge.signature import Float64Array

TREE_COUNT = 500
# Pinned, so that a newer desktop cannot write what an older terminal cannot read.
_OPSETS = {"": 17, "ai.onnx.ml": 3}
_IR_VERSION = 8
# Optional, and the same for every node; they would only cost a terminal time and memory.
_UNUSED_ATTRIBUTES = ("nodes_hitrates", "nodes_missing_value_tracks_true")


def fit_forest(positive_rows: Float64Array, negative_rows: Float64Array) -> RandomForestRegressor:
    """Fit the user's `positive_rows` (label 1) against the cohort's `negative_rows` (label 0).

    On such labels squared error is half the Gini impurity, so these are a classifier's trees,
    and the prediction is its probability. A regressor exports with no ZipMap and no options,
    whose handling takes skl2onnx ten times as long as the conversion. The trees are fitted here
    because the forest's own `fit` spends most of its time on cloning and seeding them.
    """
    rows = np.asfortranarray(np.r_[positive_rows, negative_rows], np.float32)
    labels = np.r_[np.ones(len(positive_rows)), np.zeros(len(negative_rows))]
    rng = np.random.RandomState(0)
    bootstrap_counts = rng.multinomial(len(rows), np.full(len(rows), 1 / len(rows)), TREE_COUNT)
    class_weights = np.where(labels, len(negative_rows) / len(positive_rows), 1.0)
    forest = RandomForestRegressor(TREE_COUNT, max_features="sqrt")
    forest.n_features_in_ = rows.shape[1]
    forest.n_outputs_ = 1
    with sklearn.config_context(skip_parameter_validation=True, assume_finite=True):
        forest.estimators_ = [
            DecisionTreeRegressor(max_features="sqrt", random_state=rng).fit(
                rows, labels, sample_weight=sample_weights, check_input=False
            )
            for sample_weights in bootstrap_counts * class_weights
        ]
    # With similar trees adjacent, the export compresses to three quarters of its size.
    forest.estimators_.sort(key=_get_tree_sort_key)
    return forest


def _get_tree_sort_key(
    estimator: DecisionTreeRegressor,
) -> tuple[int, bytes, list[int], list[float]]:
    tree = estimator.tree_
    topology = tree.children_left.tobytes()
    return tree.node_count, topology, tree.feature.tolist(), tree.threshold.tolist()


def export_forest(
    forest: RandomForestRegressor,
    positive_rows: Float64Array,
    negative_rows: Float64Array,
    pressure_columns: NDArray[np.bool_],
) -> Forest:
    """Raise CorruptModelError if the exported graph fails its known-answer test."""
    column_count = positive_rows.shape[1]
    onnx_model = convert_sklearn(
        forest,
        name="forest",
        initial_types=[("features", FloatTensorType([None, column_count]))],
        target_opset=_OPSETS,
    )
    onnx_model.ir_version = _IR_VERSION
    for node in onnx_model.graph.node:
        for attribute in list(node.attribute):
            if attribute.name in _UNUSED_ATTRIBUTES:
                node.attribute.remove(attribute)
    mean_features = positive_rows.mean(0).astype(np.float32)
    # Every second feature is zero. The trees disagree on this input, so a fault changes the output.
    test_input = np.where(np.arange(column_count) % 2, mean_features, 0).astype(np.float16)
    imputed_rows = np.where(pressure_columns, mean_features, negative_rows)
    predictions = forest.predict(np.r_[[test_input], imputed_rows])
    exported_forest = Forest(
        onnx=np.frombuffer(onnx_model.SerializeToString(), np.uint8),
        mean_pressure_features=mean_features[pressure_columns],
        imputation_bias=float(predictions[1:].mean()),
        test_input=test_input,
        expected_output=float(predictions[0]),
    )
    ForestSession(exported_forest)  # runs the known-answer test
    return exported_forest
