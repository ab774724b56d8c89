"""A small neural network that embeds the movement around each sample.

tools/train_encoder.py trains it, on synthetic subjects only.
"""

import numpy as np

from edge.features.preprocessing import Trace
from edge.features.signal import Float32Array
from edge.scoring.runtime import load_packaged_graph, require_finite_values

_OUTPUT_SCALE = 3.0  # to about the magnitude of the DTW comparator's other channels


def compute_embedding(trace: Trace) -> Float32Array:
    """Return shape (n, 32)."""
    samples = np.empty((len(trace.xy), 3), np.float32)
    samples[:, :2] = trace.xy
    samples[:, 2] = 0 if trace.pressure is None else trace.pressure
    embedding = load_packaged_graph("encoder.onnx")(require_finite_values(samples))
    embedding *= _OUTPUT_SCALE
    return embedding
