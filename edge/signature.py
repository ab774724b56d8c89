"""The signature type, as read from a pad or a file, and the numbering of its strokes."""

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.signature import Float64Array, Int64Array, Signature

__all__ = [
    "Float64Array",
    "Int64Array",
    "Signature",
    "compute_stroke_indices",
    "segment_pen_down_strokes",
]


def compute_stroke_indices(starts: NDArray[np.bool_]) -> Int64Array:
    """Return each sample's stroke index. Sample 0 starts stroke 0, whatever `starts[0]` is."""
    return np.cumsum(starts, dtype=np.int64) - starts[:1]


def segment_pen_down_strokes(
    down: NDArray[np.bool_], starts: NDArray[np.bool_] | None = None
) -> Int64Array:
    """Return the stroke index of each sample where `down` is true.

    A stroke starts after a pen-up sample, and where `starts` is true.
    """
    is_start = np.zeros(len(down), dtype=bool) if starts is None else starts.copy()
    is_start[1:] |= ~down[:-1]
    return compute_stroke_indices(is_start[down])
