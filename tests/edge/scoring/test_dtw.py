import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import AcquisitionError
from edge.scoring.dtw import compute_warping_paths


def compute_expected_cost(probe, reference, penalty):
    """Evaluate the DTW recurrence directly."""
    totals = np.full((len(probe) + 1, len(reference) + 1), np.inf)
    totals[0, 0] = 0
    for i, j in np.ndindex(len(probe), len(reference)):
        previous_total = min(totals[i, j], totals[i, j + 1] + penalty, totals[i + 1, j] + penalty)
        totals[i + 1, j + 1] = np.linalg.norm(probe[i] - reference[j]) + previous_total
    return totals[-1, -1]


@given(st.lists(st.integers(1, 25), min_size=2, max_size=6), st.sampled_from([0, 0.5, 3]))
def test_warping_returns_valid_path_with_minimum_cost(lengths, penalty):
    rng = np.random.default_rng(lengths)
    probe, *references = (rng.normal(size=(length, 3)) for length in lengths)

    paths = compute_warping_paths(probe, references, penalty)

    for path, reference in zip(paths, references, strict=True):
        expected_cost = pytest.approx(compute_expected_cost(probe, reference, penalty), rel=1e-4)
        steps = np.diff([path.probe_indices, path.reference_indices]).T
        differences = probe[path.probe_indices] - reference[path.reference_indices]
        cell_cost = np.linalg.norm(differences, axis=1).sum()
        off_diagonal_count = np.sum(steps.sum(1) == 1)
        assert path.cost * (len(probe) + len(reference)) == expected_cost
        assert cell_cost + penalty * off_diagonal_count == expected_cost
        assert set(map(tuple, steps)) <= {(0, 1), (1, 0), (1, 1)}


def test_sequence_with_repeated_rows_aligns_with_itself_along_diagonal():
    rows = np.random.default_rng(0).normal(size=(20, 3)).repeat(7, axis=0)

    (path,) = compute_warping_paths(rows, [rows], 0.5)

    assert path.probe_indices.tolist() == path.reference_indices.tolist() == list(range(140))
    assert path.cost == pytest.approx(0, abs=1e-3)


def test_nan_in_reference_raises_acquisition_error():
    with pytest.raises(AcquisitionError):
        compute_warping_paths(np.ones((4, 2)), [np.full((4, 2), np.nan)], 0.5)
