from copy import replace

import pytest

from edge.features.normalisation import Normalisation
from edge.features.preprocessing import preprocess_signature

PAD_COUNTS = {"in_mm": False, "source": "pad"}
PAD_MM = {"in_mm": True, "source": "pad"}
OTHER_PAD_COUNTS = {"in_mm": False, "source": "other"}
OTHER_PAD_MM = {"in_mm": True, "source": "other"}
UNKNOWN_COUNTS = {"in_mm": False, "source": None}
UNKNOWN_MM = {"in_mm": True, "source": None}


@pytest.mark.parametrize(
    ("reference_origin", "probe_origin", "expected_size", "expected_pressure"),
    [
        (PAD_COUNTS, PAD_COUNTS, 2, 2),
        (PAD_MM, OTHER_PAD_MM, 2, 1),
        (UNKNOWN_MM, UNKNOWN_MM, 2, 1),
        (UNKNOWN_COUNTS, UNKNOWN_COUNTS, 1, 1),
        (PAD_COUNTS, PAD_MM, 1, 1),
        (PAD_COUNTS, OTHER_PAD_COUNTS, 1, 1),
    ],
)
def test_doubled_size_and_pressure_are_preserved_only_if_comparable(
    subject, reference_origin, probe_origin, expected_size, expected_pressure
):
    reference = replace(subject.generate_genuine(0), **reference_origin)
    probe = replace(reference, xy=2 * reference.xy, pressure=2 * reference.pressure, **probe_origin)
    normalisation = Normalisation.from_references([reference], [preprocess_signature(reference)])

    trace = normalisation.normalise_trace(probe, preprocess_signature(probe))

    assert trace.size == pytest.approx(expected_size)
    assert trace.mean_pressure == pytest.approx(expected_pressure)
