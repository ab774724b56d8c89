"""A signature as it was read from a pad or a file, before preprocessing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Float64Array = NDArray[np.float64]
Int64Array = NDArray[np.int64]


@dataclass(frozen=True, slots=True, eq=False)
class Signature:
    """Pen-down samples in writing order. Every array has one row per sample.

    The field names are keys in stored data, so do not rename them.
    """

    xy: Float64Array  # shape (n, 2); y grows downwards
    stroke: Int64Array  # starts at 0, and increases by 1 at each pen-up
    t_ms: Float64Array | None
    pressure: Float64Array | None  # in the source's levels
    in_mm: bool = False  # otherwise xy is in the source's units
    source: str | None = None  # the pad's model, if known

    @property
    def point_count(self) -> int:
        return len(self.xy)

    @property
    def stroke_count(self) -> int:
        return int(self.stroke[-1]) + 1 if self.point_count else 0

    @property
    def has_pressure(self) -> bool:
        """Whether pressure was measured. A device without a sensor reports one non-zero level."""
        if self.pressure is None:
            return False
        levels = self.pressure[self.pressure != 0]
        return bool(len(levels) and levels.max() > levels.min())

    def to_summary(self, format_name: str) -> dict[str, object]:
        """Return the object that `inspect --json` and `capture --json` print."""
        duration_s = width_mm = height_mm = None
        if self.point_count and self.t_ms is not None:
            duration_s = round(float(np.ptp(self.t_ms)) / 1000, 3)
        if self.point_count and self.in_mm:
            extent_mm = np.ptp(self.xy, axis=0)
            width_mm = round(float(extent_mm[0]), 2)
            height_mm = round(float(extent_mm[1]), 2)
        return {
            "format": format_name,
            "points": self.point_count,
            "strokes": self.stroke_count,
            "duration_s": duration_s,
            "has_time": self.t_ms is not None,
            "has_pressure": self.has_pressure,
            "width_mm": width_mm,
            "height_mm": height_mm,
        }
