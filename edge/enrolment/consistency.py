"""Which signatures agree with each other, according to their pairwise alignment costs."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from edge.features.channels import extract_channels
from edge.features.preprocessing import Trace
from edge.scoring.dtw import STEP_PENALTY, compute_warping_paths
from edge.scoring.dtw_comparator import compute_frame_stride
from edge.signature import Float64Array

# Alignment costs. Two signatures of one subject cost about 1, and of two subjects above 2.
_NON_MATED_COST = 1.85
_MIN_COST_LIMIT = 1.3
# The median cost of a set that was separated from other signatures. It is stricter than
# _NON_MATED_COST, because the closest few of several subjects can agree by chance.
_MAX_SEPARATED_COST = 1.55
_OUTLIER_RATIO = 1.5  # of one signature's cost to the cost among the others
_CLUSTER_RATIO = 1.3  # of the cost between two clusters to the larger cost within one


def compute_pair_costs(traces: Sequence[Trace]) -> Float64Array:
    """Return the cost of each pair, shape (n, n), with NaN on the diagonal."""
    if any(trace.pressure is None for trace in traces):
        traces = [trace.drop_pressure() for trace in traces]
    sequences = [
        extract_channels(trace, compute_frame_stride(traces, trace)).alignment_features
        for trace in traces
    ]
    costs = np.full((len(sequences), len(sequences)), np.nan)
    for index, sequence in enumerate(sequences[1:], start=1):
        row = [
            path.cost for path in compute_warping_paths(sequence, sequences[:index], STEP_PENALTY)
        ]
        costs[index, :index] = row
        costs[:index, index] = row
    return costs


def get_median_cost(costs: Float64Array, indices: Sequence[int]) -> float:
    """Return the median cost among two or more `indices`."""
    return float(np.nanmedian(costs[np.ix_(indices, indices)]))


def find_consistent_indices(costs: Float64Array, indices: Sequence[int]) -> list[int]:
    """Return `indices` without outliers and minority clusters. Fewer than three all pass."""
    remaining = list(indices)
    while len(remaining) > 2:
        excluded = _find_outlier(costs, remaining) or _find_minority_cluster(costs, remaining)
        is_separated = len(remaining) < len(indices)
        if not excluded and is_separated and _is_too_distant(costs, remaining):
            excluded = [_find_most_distant_index(costs, remaining)[0]]
        if not excluded:
            break
        remaining = [index for index in remaining if index not in excluded]
    return remaining


def find_clusters(costs: Float64Array, indices: list[int]) -> list[list[int]]:
    """Partition `indices` into consistent clusters, ordered by their first index."""
    if not _is_too_distant(costs, indices) and find_consistent_indices(costs, indices) == indices:
        return [indices]
    smaller, larger = _split_cluster(costs, indices)
    return sorted(find_clusters(costs, smaller) + find_clusters(costs, larger))


def _is_too_distant(costs: Float64Array, indices: list[int]) -> bool:
    return len(indices) > 1 and get_median_cost(costs, indices) > _MAX_SEPARATED_COST


def _find_most_distant_index(costs: Float64Array, indices: list[int]) -> tuple[int, float]:
    """Return the index with the highest median cost to the others, and that cost."""
    median_costs = np.nanmedian(costs[np.ix_(indices, indices)], axis=1)
    return indices[int(median_costs.argmax())], float(median_costs.max())


def _find_outlier(costs: Float64Array, indices: list[int]) -> list[int]:
    """Return a list with the index of the worst outlier, or an empty list."""
    worst_index, worst_cost = _find_most_distant_index(costs, indices)
    other_indices = [index for index in indices if index != worst_index]
    cost_limit = _get_cost_limit(get_median_cost(costs, other_indices), _OUTLIER_RATIO)
    return [worst_index] if worst_cost > cost_limit else []


def _find_minority_cluster(costs: Float64Array, indices: list[int]) -> list[int]:
    """Return the smaller of two distant clusters, whose members mask each other as outliers."""
    smaller, larger = _split_cluster(costs, indices)
    if len(smaller) < 2:
        return []
    within_cost = max(get_median_cost(costs, smaller), get_median_cost(costs, larger))
    between_cost = np.median(costs[np.ix_(smaller, larger)])
    return smaller if between_cost > _get_cost_limit(within_cost, _CLUSTER_RATIO) else []


def _get_cost_limit(within_cost: float, ratio: float) -> float:
    return min(_NON_MATED_COST, max(_MIN_COST_LIMIT, ratio * within_cost))


def _split_cluster(costs: Float64Array, indices: list[int]) -> tuple[list[int], list[int]]:
    """Return the last two clusters of average linkage, the smaller first. Terminals lack scipy."""
    clusters = [[index] for index in indices]
    while len(clusters) > 2:
        first, second = min(combinations(clusters, 2), key=lambda pair: costs[np.ix_(*pair)].mean())
        clusters.remove(first)
        clusters.remove(second)
        clusters.append(sorted(first + second))
    smaller, larger = sorted(clusters, key=len)
    return smaller, larger
