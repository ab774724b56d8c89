"""Choose the ASF time functions by their importance to forests. It needs no forgeries."""

from collections.abc import Sequence

import numpy as np

from edge.enrolment.templates import normalise_references
from edge.features.feature_sets import ASF_PRESETS
from edge.features.time_functions import TIME_FUNCTIONS
from edge.signature import Float64Array
from trainer.common.parallel import run_jobs
from trainer.evaluation.protocols import EvaluationSplit
from trainer.training.forest import fit_forest
from trainer.training.model import build_training_features

_SELECTED_FUNCTION_COUNT = len(ASF_PRESETS["dutch"])
_MAX_SUBJECT_COUNT = 100


def select_asf_functions(splits: Sequence[EvaluationSplit]) -> tuple[str, ...]:
    """Return the most important functions, in descending order. It uses no probe."""
    split_by_subject = {split.subject_name: split for split in splits}
    splits = list(split_by_subject.values())[:_MAX_SUBJECT_COUNT]
    importances = list(run_jobs(_compute_importances, splits, len(splits), "selecting"))
    ranking = np.argsort(-np.sum(importances, axis=0))
    return tuple(TIME_FUNCTIONS[index] for index in ranking[:_SELECTED_FUNCTION_COUNT])


def _compute_importances(split: EvaluationSplit) -> Float64Array:
    """Return each time function's importance to a forest that is fitted on all of them."""
    normalisation, traces = normalise_references(split.references)
    positive_features, negative_features = build_training_features(
        normalisation, traces, split.cohort_references, TIME_FUNCTIONS
    )
    trees = fit_forest(positive_features["asf"], negative_features["asf"]).estimators_
    column_importances = np.sum([tree.feature_importances_ for tree in trees], axis=0)
    return column_importances.reshape(len(TIME_FUNCTIONS), -1).sum(1)
