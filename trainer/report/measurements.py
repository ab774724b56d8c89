"""Global measurements of the probe, each with the range of the references."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from edge.features.feature_sets import extract_global_features
from edge.features.preprocessing import Trace
from edge.features.signal import compute_norm
from edge.signature import Signature
from trainer.report.deviation import SAMPLES_PER_S


@dataclass(frozen=True, slots=True)
class MeasurementUnits:
    """Which quantities of the probe and the references are comparable, and in which unit."""

    is_size_comparable: bool
    is_same_pad: bool
    mm_per_unit: float | None  # Of normalised length. None unless all signatures are in mm.

    @property
    def length_unit(self) -> str:
        return "mm" if self.mm_per_unit else "radii"

    @property
    def length_scale(self) -> float:
        return self.mm_per_unit or 1.0


class _Quantity(NamedTuple):
    name: str
    unit: str
    decimal_count: int


@dataclass(frozen=True, slots=True)
class GlobalMeasurement:
    name: str
    unit: str
    decimal_count: int
    probe_value: float
    reference_values: list[float]

    @property
    def range_position(self) -> Literal["below", "within", "above"]:
        """Compares the rounded values, so that it agrees with the printed ones."""
        probe_value = round(self.probe_value, self.decimal_count)
        if probe_value < round(min(self.reference_values), self.decimal_count):
            return "below"
        if probe_value > round(max(self.reference_values), self.decimal_count):
            return "above"
        return "within"

    def compute_axis_percent(self, value: float) -> float:
        """Return the position of `value` on an axis with the references' mid-range at 50 %."""
        mid_range = (min(self.reference_values) + max(self.reference_values)) / 2
        axis_radius = max(
            abs(self.probe_value - mid_range),
            max(self.reference_values) - mid_range,
            abs(mid_range) / 4,
            1e-9,
        )
        return 50 + 46 * (value - mid_range) / axis_radius


def compute_measurements(
    probe: tuple[Signature, Trace],
    references: Sequence[tuple[Signature, Trace]],
    units: MeasurementUnits,
) -> list[GlobalMeasurement]:
    """Each signature is paired with its normalised trace."""
    reference_measurements = [_measure_signature(*reference, units) for reference in references]
    return [
        GlobalMeasurement(
            *quantity,
            probe_value=float(probe_value),
            reference_values=[float(values[quantity]) for values in reference_measurements],
        )
        for quantity, probe_value in _measure_signature(*probe, units).items()
    ]


def _measure_signature(
    signature: Signature, trace: Trace, units: MeasurementUnits
) -> dict[_Quantity, float]:
    """Return the quantities that are comparable according to `units`."""
    *log_features, peak_time_fraction = extract_global_features(trace)
    sample_count, pen_down_count, rightward_count, mean_pressure, peak_pressure = np.exp(
        log_features
    )
    step_lengths = compute_norm(np.diff(trace.xy, axis=0))
    is_pen_down_step = trace.down[1:] & trace.down[:-1]
    path_length = step_lengths[is_pen_down_step].sum() * units.length_scale
    mean_speed = path_length / pen_down_count * SAMPLES_PER_S
    length_unit = units.length_unit
    decimal_count = 1 if units.mm_per_unit else 2
    values = {
        _Quantity("Duration, long lifts shortened", "s", 2): sample_count / SAMPLES_PER_S,
        _Quantity("Pen-down time", "s", 2): pen_down_count / SAMPLES_PER_S,
        _Quantity("Time moving right", "s", 2): rightward_count / SAMPLES_PER_S,
        _Quantity("Strokes", "", 0): signature.stroke_count,
        _Quantity("Length of ink", length_unit, decimal_count): path_length,
        _Quantity("Mean speed", f"{length_unit}/s", decimal_count): mean_speed,
    }
    if units.is_size_comparable:
        width, height = np.ptp(trace.xy[trace.down], axis=0) * units.length_scale
        values[_Quantity("Width", length_unit, decimal_count)] = width
        values[_Quantity("Height", length_unit, decimal_count)] = height
    if trace.pressure is not None:
        if units.is_same_pad:
            values[_Quantity("Mean pressure", "% of usual", 0)] = 100 * mean_pressure
        values[_Quantity("Peak pressure", "% of its mean", 0)] = 100 * peak_pressure / mean_pressure
        values[_Quantity("Time of peak pressure", "% of duration", 0)] = 100 * peak_time_fraction
    return values
