"""The result of parsing a signature file, and the validation that applies to every format."""

from copy import replace
from typing import NamedTuple

import numpy as np

from edge.errors import FormatError
from edge.formats.errors import CORRUPT_FILE_REMEDY
from edge.formats.limits import MAX_MAGNITUDE
from edge.formats.timing import VALID_STEP_RANGE_MS, compute_median_step, is_time_advancing
from edge.signature import Signature


class ParseResult(NamedTuple):
    format: str
    signature: Signature
    notes: tuple[str, ...] = ()  # what the reader omitted, assumed or repaired
    raw_signature: Signature | None = None  # the same points in the file's units and orientation

    def to_dict(self) -> dict[str, object]:
        """Return the record that `inspect --json` prints."""
        return self.signature.to_summary(self.format) | {
            "source": self.signature.source,
            "points_per_stroke": np.bincount(self.signature.stroke).tolist(),
            "first": self._describe_point(0),
            "last": self._describe_point(-1),
            "notes": list(self.notes),
        }

    def _describe_point(self, index: int) -> dict[str, float | None] | None:
        signature = self.signature
        if not signature.point_count:
            return None
        raw_signature = self.raw_signature or signature
        x, y = raw_signature.xy[index].tolist()
        raw_time = None
        if signature.t_ms is not None and raw_signature.t_ms is not None:
            raw_time = float(raw_signature.t_ms[index])
        pressure = None if signature.pressure is None else float(signature.pressure[index])
        return {"x": x, "y": y, "t": raw_time, "pressure": pressure}


def validate_parse_result(result: ParseResult) -> ParseResult:
    """Reject out-of-range values, and remove a channel that contains no measurement."""
    signature = result.signature
    notes = list(result.notes)
    for values in (signature.xy, signature.t_ms, signature.pressure):
        # The negated comparison also rejects NaN.
        if values is not None and not np.abs(values).max(initial=0) < MAX_MAGNITUDE:
            raise FormatError("a value is too large for pen data", CORRUPT_FILE_REMEDY)
    if signature.pressure is not None and not signature.has_pressure:
        signature = replace(signature, pressure=None)
        notes.append("the pressure is constant, which counts as none")
    if signature.t_ms is not None and signature.point_count > signature.stroke_count:
        step_ms = compute_median_step(signature.t_ms, signature.stroke)
        if step_ms is None or not is_time_advancing(signature.t_ms, signature.stroke):
            signature = replace(signature, t_ms=None)
            notes.append(
                "the time does not advance within strokes, which counts as no timing; "
                "if a spreadsheet rounded it (as in 1.77E+12), use the original file"
            )
        elif not VALID_STEP_RANGE_MS[0] <= step_ms <= VALID_STEP_RANGE_MS[1]:
            notes.append(f"points are {step_ms:.3g} ms apart, which is not a pad's rate")
    return result._replace(signature=signature, notes=tuple(notes))
