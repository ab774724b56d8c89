from copy import replace

import numpy as np
import pytest

from edge.enrolment.templates import normalise_references
from edge.features.preprocessing import Trace, preprocess_signature
from tests.trainer.report.helpers import create_circle_signature
from trainer.report.deviation import compute_deviations


def test_curves_of_circle_have_physical_units():
    radii_mm = np.array([9, 10, 11])
    circles = [create_circle_signature(radius_mm=radius_mm) for radius_mm in radii_mm]
    normalisation, traces = normalise_references(circles)

    bands = compute_deviations(traces[1], traces, 1, normalisation.size).bands

    index = 200  # After two whole turns, the pen is at the rightmost point.
    speed = bands["speed"]
    speeds_mm_s = [speed.low[index], speed.probe_values[index], speed.high[index]]
    assert speeds_mm_s == pytest.approx(2 * np.pi * radii_mm, rel=0.01)
    assert 10 ** bands["curvature"].probe_values[index] == pytest.approx(1 / 10, rel=0.01)
    assert bands["direction"].probe_values[index] == pytest.approx(90, abs=1)
    assert bands["pressure change"].probe_values[index] == pytest.approx(1 / 3, rel=0.01)


def test_local_tremor_raises_deviation_only_at_its_samples(references, subject):
    normalisation, traces = normalise_references(references)
    probe = subject.generate_genuine(6)
    steady_trace = normalisation.normalise_trace(probe, preprocess_signature(probe))
    tremor_indices = np.arange(130, 170)
    phase = 0.8 * tremor_indices
    tremor_xy = steady_trace.xy.copy()
    tremor_xy[tremor_indices] += 0.06 * np.column_stack([np.cos(phase), np.sin(phase)])
    tremor_trace = Trace(tremor_xy, steady_trace.pressure, steady_trace.down)

    steady_analysis = compute_deviations(steady_trace, traces, 0, 1.0)
    analysis = compute_deviations(tremor_trace, traces, 0, 1.0)

    assert steady_analysis.deviation_levels.max() < 2
    assert np.mean(analysis.deviation_levels[tremor_indices] == 2) > 0.8
    assert np.delete(analysis.deviation_levels, range(120, 180)).max() < 2
    peak_index = analysis.deviation.argmax()
    assert peak_index in tremor_indices
    assert peak_index in [interval.peak_index for interval in analysis.intervals]


def test_probe_at_half_speed_has_cause_slower(references, subject):
    normalisation, traces = normalise_references(references)
    signature = subject.generate_genuine(6)
    probe = replace(signature, t_ms=2 * signature.t_ms)
    probe_trace = normalisation.normalise_trace(probe, preprocess_signature(probe))

    analysis = compute_deviations(probe_trace, traces, 0, 1.0)

    assert {interval.cause for interval in analysis.intervals} == {"speed: slower"}
