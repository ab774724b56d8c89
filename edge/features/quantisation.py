"""Encode a trace in about a fifth of its bytes, for the templates in a stored model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge.features.preprocessing import Trace
from edge.features.signal import EPSILON, concatenate_columns
from edge.signature import Float64Array

_LEVEL_COUNT = 2**16  # on each side of zero: far finer than any pad
_DIFFERENCE_ORDER = 3  # a pen moves smoothly, so these differences are small and compress well


@dataclass(frozen=True, slots=True, eq=False)
class QuantisedTrace:
    """The field names are stored in models."""

    steps: Float64Array  # the quantisation step of x, of y and, if present, of pressure
    planes: NDArray[np.uint8]  # shape (4, channels, n): the differences' byte planes, lowest first
    down: NDArray[np.bool_]

    @classmethod
    def from_trace(cls, trace: Trace) -> QuantisedTrace:
        rows = trace.xy if trace.pressure is None else concatenate_columns(trace.xy, trace.pressure)
        channels = rows.T
        steps = np.maximum(np.abs(channels).max(1), EPSILON) / _LEVEL_COUNT
        levels = np.rint(channels / steps[:, None]).astype(np.int64)
        padding = np.zeros((len(steps), _DIFFERENCE_ORDER), np.int64)
        differences = np.diff(levels, _DIFFERENCE_ORDER, prepend=padding)
        # Zigzag encoding: 0, -1, 1, -2... become 0, 1, 2, 3...
        zigzag = (2 * np.abs(differences) - (differences < 0)).astype("<u4", order="C")
        return cls(steps, np.moveaxis(zigzag[..., None].view(np.uint8), -1, 0), trace.down)

    def to_trace(self) -> Trace:
        """Raise ValueError if the shapes of the fields are inconsistent."""
        channel_count = self.steps.size
        if channel_count not in (2, 3) or self.planes.shape != (4, channel_count, self.down.size):
            raise ValueError("a template's arrays differ in size")
        zigzag = np.moveaxis(self.planes, 0, -1).copy().view("<u4")[..., 0].astype(np.int64)
        levels = (zigzag >> 1) ^ -(zigzag & 1)
        for _ in range(_DIFFERENCE_ORDER):
            levels = levels.cumsum(1)
        channels = levels * self.steps[:, None]
        return Trace(channels[:2].T, channels[2] if channel_count == 3 else None, self.down)
