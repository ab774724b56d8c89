import numpy as np
import pytest

from edge.enrolment.consistency import find_consistent_indices


def create_costs(majority_cost, outlier_count):
    """Return the costs of three signatures at `majority_cost`, followed by distant outliers."""
    costs = np.full((3 + outlier_count, 3 + outlier_count), 2.4)
    costs[:3, :3] = majority_cost
    np.fill_diagonal(costs, np.nan)
    return costs


@pytest.mark.parametrize(
    ("majority_cost", "outlier_count", "expected_count"), [(1.4, 2, 3), (1.8, 2, 2), (1.7, 0, 3)]
)
def test_set_that_was_separated_from_outliers_must_agree_more_closely(
    majority_cost, outlier_count, expected_count
):
    costs = create_costs(majority_cost, outlier_count)

    assert len(find_consistent_indices(costs, range(len(costs)))) == expected_count
