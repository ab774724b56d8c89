"""The cohort is the forests' negative class: other users, padded with synthetic subjects."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from edge.features.normalisation import Normalisation
from edge.features.preprocessing import Trace, preprocess_signature
from edge.signature import Signature
from trainer.synthetic import SyntheticSubject

COHORT_USER_COUNT = 20  # erasing a user retrains about this many others
SIGNATURES_PER_COHORT_USER = 5
_FIRST_SYNTHETIC_SEED = 1_000_000  # above the seeds that the demo and the tests enrol
_LOG_PRESSURE_SD = 0.3  # between subjects


def build_cohort_traces(
    cohort_references: Sequence[Sequence[Signature]], normalisation: Normalisation
) -> list[Trace]:
    """Return the negative class, under the enrolled user's `normalisation`.

    `cohort_references` has the reference signatures of each other user.
    """
    signatures = [
        signature
        for references in cohort_references[:COHORT_USER_COUNT]
        for signature in references[:SIGNATURES_PER_COHORT_USER]
    ]
    missing_count = COHORT_USER_COUNT * SIGNATURES_PER_COHORT_USER - len(signatures)
    signatures += map(_generate_cohort_sample, range(missing_count))
    rng = np.random.default_rng(0)
    traces = []
    for signature in signatures:
        trace = normalisation.normalise_trace(signature, preprocess_signature(signature))
        if (
            trace.pressure is not None
            and normalisation.source
            and not normalisation.is_pressure_comparable(signature)
        ):
            # Normalisation set the mean to exactly 1. The forest would learn that as a negative.
            pressure_scale = rng.lognormal(0, _LOG_PRESSURE_SD)
            trace = Trace(trace.xy, trace.pressure * pressure_scale, trace.down)
        traces.append(trace)
    return traces


@cache
def _generate_cohort_sample(index: int) -> Signature:
    return SyntheticSubject(_FIRST_SYNTHETIC_SEED + index).generate_genuine(0)
