"""Points for drawing a signature. They omit time and pressure, which would help a forger."""

import numpy as np

from firmware_bridge.events import estimate_mm_per_unit
from firmware_bridge.signature import Signature

PreviewPoint = tuple[float, float, bool]  # x_mm, y_mm, starts_stroke


def create_preview_point(x: float, y: float, in_mm: bool, starts_stroke: bool) -> PreviewPoint:
    mm_per_unit = estimate_mm_per_unit(in_mm)
    return round(x * mm_per_unit, 1), round(y * mm_per_unit, 1), starts_stroke


def create_preview_points(signature: Signature) -> list[PreviewPoint]:
    stroke_starts = np.diff(signature.stroke, prepend=-1) > 0
    rows = zip(signature.xy.tolist(), stroke_starts.tolist(), strict=True)
    return [
        create_preview_point(x, y, signature.in_mm, starts_stroke) for (x, y), starts_stroke in rows
    ]
