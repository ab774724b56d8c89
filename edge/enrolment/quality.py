"""Decide which signatures may be reference signatures, and grade their quality."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from edge.enrolment.consistency import (
    compute_pair_costs,
    find_clusters,
    find_consistent_indices,
    get_median_cost,
)
from edge.enrolment.progress import MIN_REFERENCE_COUNT, REQUIRED_REFERENCE_COUNT
from edge.errors import PadsignError
from edge.features.polygon import find_polygon_corners
from edge.features.preprocessing import Trace, preprocess_signature
from edge.features.replay_detection import compute_replay_descriptor, is_replay
from edge.features.signal import EPSILON, compute_derivative
from edge.signature import Float64Array, Signature

MAX_REFERENCES = 20
_MIN_CORNER_COUNT = 9  # of a coarse polygon; a line has 2, a tick 3 and a circle about 7
_RELATIVE_CORNER_TOLERANCE = 0.1  # as a fraction of the trace's size
_MAX_AUTOCORRELATION = 0.9  # of the velocity; real signatures seldom reach 0.8
_MAX_STRONG_COST = 0.95
_MAX_FAIR_COST = 1.2


class UnusableReferencesError(PadsignError):
    """Too few of the signatures pass the quality checks to enrol a user."""

    code = "unusable_references"


@dataclass(frozen=True, slots=True)
class SampleRejection:
    """Why a signature cannot be a reference signature."""

    code: str  # stable; clients receive it in the `reason_codes` of a retry
    message: str


OUTLIER = SampleRejection("outlier", "unlike the others; sign in the usual way")
TOO_SIMPLE = SampleRejection("too_simple", "too simple to protect anyone; sign the full name")
_DUPLICATE = SampleRejection("duplicate", "a copy of another of them; each must be signed anew")
_NO_PRESSURE = SampleRejection(
    "mixed_pressure", "it has no pressure, and others have; take them all on the same device"
)


@dataclass(frozen=True, slots=True)
class QualityAssessment:
    """All indices refer to the signatures that were assessed."""

    accepted_indices: list[int]
    rejections: dict[int, SampleRejection]  # of the other indices
    quality_grade: str | None  # strong, fair or weak; None if too few are accepted
    # Sets of indices that agree with each other. It is empty unless half or more disagree.
    conflicting_clusters: list[list[int]] = field(default_factory=list)

    @property
    def rejection_reasons(self) -> dict[int, str]:
        return {index: rejection.message for index, rejection in self.rejections.items()}

    def create_error(self, names: Sequence[str]) -> UnusableReferencesError:
        """Explain why `quality_grade` is None. `names` has one name for each signature."""
        clusters = self.conflicting_clusters
        details = []
        for number, cluster in enumerate(clusters, start=1):
            details.append(f"set {number}: {', '.join(names[index] for index in cluster)}")
        for index, reason in sorted(self.rejection_reasons.items()):
            if not any(index in cluster for cluster in clusters):
                details.append(f"{names[index]}: {reason}")
        if not clusters:
            cause = f"fewer than {MIN_REFERENCE_COUNT} of the signatures can be used"
            return UnusableReferencesError(cause, details=details)
        is_too_few = max(map(len, clusters)) < MIN_REFERENCE_COUNT
        quantity = f"fewer than {MIN_REFERENCE_COUNT}" if is_too_few else "no more than half"
        return UnusableReferencesError(
            f"{quantity} of the signatures agree, so they may be of several people",
            "give those of one person",
            details=details,
        )


def assess_quality(signatures: Sequence[Signature]) -> QualityAssessment:
    traces: dict[int, Trace] = {}
    replay_descriptors: list[Float64Array] = []
    rejections = {}
    for index, signature in enumerate(signatures):
        try:
            trace = preprocess_signature(signature)
        except PadsignError as error:
            rejections[index] = SampleRejection(error.code, str(error))
            continue
        if _has_few_corners(trace) or _is_periodic(trace):
            rejections[index] = TOO_SIMPLE
            continue
        descriptor = compute_replay_descriptor(trace)
        if is_replay(descriptor, replay_descriptors):
            rejections[index] = _DUPLICATE
            continue
        traces[index] = trace
        replay_descriptors.append(descriptor)
    return _assess_consistency(traces, rejections)


def _assess_consistency(
    traces: dict[int, Trace], rejections: dict[int, SampleRejection]
) -> QualityAssessment:
    """Compare the usable `traces`. The keys of both arguments are indices of signatures."""
    indices = list(traces)
    costs = compute_pair_costs(list(traces.values()))
    rows = list(range(len(indices)))  # of `costs`
    consistent_rows = find_consistent_indices(costs, rows)
    consistent_indices = [indices[row] for row in consistent_rows]
    outlier_indices = [index for index in indices if index not in consistent_indices]
    rejections = rejections | dict.fromkeys(outlier_indices, OUTLIER)
    if indices and 2 * len(consistent_indices) <= len(indices):
        clusters = [[indices[row] for row in cluster] for cluster in find_clusters(costs, rows)]
        rejections |= dict.fromkeys(consistent_indices, OUTLIER)
        return QualityAssessment([], rejections, None, clusters)

    # One reference without pressure would disable pressure for the whole model.
    with_pressure = {
        index: traces[index] for index in consistent_indices if traces[index].pressure is not None
    }
    if with_pressure and any(trace.pressure is None for trace in traces.values()):
        for index in consistent_indices:
            if index not in with_pressure:
                rejections[index] = _NO_PRESSURE
        return _assess_consistency(with_pressure, rejections)
    return QualityAssessment(
        consistent_indices, rejections, _compute_quality_grade(costs, consistent_rows)
    )


def _has_few_corners(trace: Trace) -> bool:
    tolerance = _RELATIVE_CORNER_TOLERANCE * trace.size
    return len(find_polygon_corners(trace.xy[trace.down], tolerance)) < _MIN_CORNER_COUNT


def _is_periodic(trace: Trace) -> bool:
    """Return whether `trace` repeats one movement, as circles or a zigzag do."""
    velocity = compute_derivative(trace.xy)[trace.down] @ np.array([1, 1j])
    velocity -= velocity.mean()
    sample_count = len(velocity)
    power_spectrum = np.abs(np.fft.fft(velocity, 2 * sample_count)) ** 2
    lag_products = np.fft.ifft(power_spectrum)[:sample_count].real
    # At each lag, normalise by the energies of the two parts that overlap.
    cumulative_energy = np.cumsum(np.abs(velocity) ** 2)
    head_energy = cumulative_energy[::-1]
    tail_energy = cumulative_energy[-1] - np.r_[0, cumulative_energy[:-1]]
    autocorrelation = lag_products / np.sqrt(head_energy * tail_energy + EPSILON)
    min_lag = np.argmax(autocorrelation < 0)  # beyond the peak at lag 0
    max_lag = sample_count * 2 // 3
    return bool(autocorrelation[min_lag:max_lag].max(initial=0) > _MAX_AUTOCORRELATION)


def _compute_quality_grade(costs: Float64Array, rows: list[int]) -> str | None:
    """Grade by the median cost among `rows`. `strong` needs REQUIRED_REFERENCE_COUNT of them."""
    if len(rows) < MIN_REFERENCE_COUNT:
        return None
    median_cost = get_median_cost(costs, rows)
    if median_cost < _MAX_STRONG_COST and len(rows) >= REQUIRED_REFERENCE_COUNT:
        return "strong"
    return "fair" if median_cost < _MAX_FAIR_COST else "weak"
