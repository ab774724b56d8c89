"""The events that a decoder produces from a pad's bytes."""

import math
from dataclasses import dataclass
from enum import Enum

# The scale assumed for a pad that declares none. It is used only for previews and for distance
# thresholds.
_DEFAULT_COUNTS_PER_MM = 50


def estimate_mm_per_unit(in_mm: bool) -> float:
    return 1.0 if in_mm else 1 / _DEFAULT_COUNTS_PER_MM


@dataclass(frozen=True, slots=True)
class PenSample:
    x: float  # from the left edge
    y: float  # from the top edge
    down: bool
    pressure: int | None = None  # in the pad's levels
    step_ms: float | None = None  # since the previous sample, by the pad's clock
    in_mm: bool = True  # otherwise x and y are in the pad's counts

    def compute_distance_mm(self, other: PenSample) -> float:
        return math.hypot(self.x - other.x, self.y - other.y) * estimate_mm_per_unit(self.in_mm)


@dataclass(frozen=True, slots=True)
class Loss:
    """`report_count` reports were lost at this position in the stream."""

    report_count: int = 1
    # The previous packet was followed by extra bytes, so its sample may be corrupt.
    invalidates_previous: bool = False


@dataclass(frozen=True, slots=True)
class Fault:
    """The device sends data that cannot be pen samples."""

    reason: str
    remedy: str | None = None

    def format_message(self) -> str:
        return f"{self.reason}; {self.remedy}" if self.remedy else self.reason


class Key(Enum):
    """A button of the pad. The value is its label on a pad's screen."""

    CANCEL = "Cancel"
    CLEAR = "Clear"
    OK = "OK"


PadEvent = PenSample | Loss | Fault | Key


@dataclass(frozen=True, slots=True)
class Button:
    """A rectangle of the pad that produces `key` when it is tapped."""

    key: Key
    left_mm: float
    top_mm: float
    right_mm: float
    bottom_mm: float

    def contains_sample(self, sample: PenSample) -> bool:
        return (
            self.left_mm <= sample.x <= self.right_mm and self.top_mm <= sample.y <= self.bottom_mm
        )
