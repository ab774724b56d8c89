"""Fit every part of one user's model."""

from collections.abc import Sequence
from copy import replace

import numpy as np

from edge.enrolment.templates import create_template_model, normalise_references
from edge.features.feature_sets import (
    FEATURE_SETS,
    FHE_FUNCTIONS,
    extract_feature_sets,
    get_pressure_column_mask,
)
from edge.features.normalisation import Normalisation
from edge.features.preprocessing import Trace
from edge.features.segments import extract_segment_features
from edge.scoring.model import GmmHmmModel, ModelVariant, UserModel
from edge.signature import Float64Array, Signature
from trainer.training.cohort import build_cohort_traces
from trainer.training.forest import export_forest, fit_forest
from trainer.training.gmm import fit_gmm
from trainer.training.hmm import fit_codebook, fit_hmm
from trainer.training.mahalanobis import fit_preclassifier

_GF_FLOOR_SD = np.array([0.1, 0.1, 0.1, 0.1, 0.1, 1.0])


def fit_model(
    references: Sequence[Signature],
    cohort_references: Sequence[Sequence[Signature]],
    asf: tuple[str, ...],
) -> UserModel:
    """Fit to one user's `references`. `cohort_references` has those of each other user."""
    model = create_template_model(references)
    normalisation, traces = normalise_references(references)
    positive_sets, negative_sets = build_training_features(
        normalisation, traces, cohort_references, asf
    )
    forests = {}
    for feature_set in FEATURE_SETS:
        positive_rows = positive_sets[feature_set]
        negative_rows = negative_sets[feature_set]
        forest = fit_forest(positive_rows, negative_rows)
        pressure_columns = get_pressure_column_mask(feature_set, asf, positive_rows.shape[1])
        forests[feature_set] = export_forest(forest, positive_rows, negative_rows, pressure_columns)
    with_pressure = None
    if model.with_pressure:
        with_pressure = _fit_variant(model.with_pressure, model.templates, asf)
    without_pressure = _fit_variant(model.without_pressure, _drop_pressure(model.templates), asf)
    return replace(
        model,
        asf=asf,
        forests=forests,
        with_pressure=with_pressure,
        without_pressure=without_pressure,
    )


def build_training_features(
    normalisation: Normalisation,
    traces: Sequence[Trace],
    cohort_references: Sequence[Sequence[Signature]],
    asf: Sequence[str],
) -> tuple[dict[str, Float64Array], dict[str, Float64Array]]:
    """Return the forests' positive and negative rows, each by feature set."""
    cohort_traces = build_cohort_traces(cohort_references, normalisation)
    if traces[0].pressure is None:
        cohort_traces = _drop_pressure(cohort_traces)
    return _extract_feature_rows(traces, asf), _extract_feature_rows(cohort_traces, asf)


def fit_gmm_hmm(traces: Sequence[Trace]) -> GmmHmmModel:
    segment_features = [extract_segment_features(trace) for trace in traces]
    global_rows = np.array([features.global_features for features in segment_features])
    gmm = fit_gmm(global_rows)
    codebook = fit_codebook(np.vstack([features.segments for features in segment_features]))
    sequences = [codebook.quantise_rows(features.segments) for features in segment_features]
    hmm = fit_hmm(sequences)
    return GmmHmmModel(
        gmm=gmm,
        codebook=codebook,
        hmm=hmm,
        min_gmm_log_likelihood=float(gmm.compute_log_likelihood(global_rows).min()),
        min_hmm_log_likelihood=min(map(hmm.compute_log_likelihood, sequences)),
        min_segment_count=min(map(len, sequences)),
    )


def _extract_feature_rows(traces: Sequence[Trace], asf: Sequence[str]) -> dict[str, Float64Array]:
    """Return each feature set, with one row for each trace."""
    trace_features = [extract_feature_sets(trace, asf) for trace in traces]
    return {
        feature_set: np.array([features[feature_set] for features in trace_features])
        for feature_set in FEATURE_SETS
    }


def _drop_pressure(traces: Sequence[Trace]) -> list[Trace]:
    return [trace.drop_pressure() for trace in traces]


def _fit_variant(
    variant: ModelVariant, traces: Sequence[Trace], asf: Sequence[str]
) -> ModelVariant:
    """Return `variant` with the pre-classifiers, the GMM and the HMM added."""
    rows = _extract_feature_rows(traces, asf)
    # The floor of an FHE coefficient is the RMS standard deviation over its time function.
    fhe_variances = rows["fhe"].var(0, ddof=1).reshape(len(FHE_FUNCTIONS), -1)
    fhe_floor_sd = np.repeat(np.sqrt(fhe_variances.mean(1)), fhe_variances.shape[1]) + 1e-6
    preclassifiers = {
        "gf": fit_preclassifier(rows["gf"], _GF_FLOOR_SD),
        "fhe": fit_preclassifier(rows["fhe"], fhe_floor_sd),
    }
    return replace(variant, preclassifiers=preclassifiers, gmm_hmm=fit_gmm_hmm(traces))
