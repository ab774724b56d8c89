"""Grid searches for the parameters that the two papers tune. The other methods have none."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np

from edge.methods.forests import compute_negative_log_probability
from edge.signature import Float64Array
from trainer.evaluation.metrics import BoolArray, ScoreDistribution
from trainer.evaluation.trials import EvaluationTrial, group_by_subject

MethodParameters = dict[str, float]
_EXPONENT_GRID = np.arange(11) / 10
# The paper's value is first, so that it wins a tie.
_LAMBDA_GRID = (5, 2, 1, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01)
_SCORE_BY_THRESHOLD = {"log_c_g": "gmm.margin", "log_c_h": "hmm.margin", "log_c_l": "hmm.length"}
_THRESHOLD_QUANTILES = np.r_[0, np.geomspace(0.002, 0.6, 30)]


def _get_scores(trials: Sequence[EvaluationTrial], score_name: str) -> Float64Array:
    return np.array([trial.scores[score_name] for trial in trials])


def _compute_forest_costs(trials: Sequence[EvaluationTrial], *feature_sets: str) -> Float64Array:
    """Return the forests' negative log probabilities, shape (n_trials, n_feature_sets)."""
    return np.array(
        [
            [compute_negative_log_probability(trial.scores, name) for name in feature_sets]
            for trial in trials
        ]
    )


def _get_genuine_mask(trials: Sequence[EvaluationTrial]) -> BoolArray:
    return np.array([trial.kind == "genuine" for trial in trials])


def _compute_cllr_min(costs: Float64Array, is_genuine: BoolArray) -> float:
    return ScoreDistribution.from_scores(-costs, is_genuine, ~is_genuine).compute_cllr_min()


def tune_fusion(trials: Sequence[EvaluationTrial]) -> MethodParameters:
    """Return the exponents of the GF forest (beta) and of the ASF forest (gamma)."""
    forest_costs = _compute_forest_costs(trials, "gf", "asf", "fhe")
    is_genuine = _get_genuine_mask(trials)

    def evaluate_candidate(candidate: tuple[float, float]) -> float:
        return _compute_cllr_min(forest_costs @ [*candidate, 1 - sum(candidate)], is_genuine)

    grid = product(_EXPONENT_GRID, _EXPONENT_GRID)
    candidates = [(beta, gamma) for beta, gamma in grid if beta + gamma < 1.01]
    beta, gamma = min(candidates, key=evaluate_candidate)
    return {"beta": float(beta), "gamma": float(gamma)}


def tune_preclassifier(
    trials: Sequence[EvaluationTrial], preclassifier_set: str, forest_set: str
) -> MethodParameters:
    """Return the rejection distance, lambda * alpha_squared, and the ASF forest's exponent."""
    forest_costs = _compute_forest_costs(trials, "asf", forest_set)
    is_genuine = _get_genuine_mask(trials)
    squared_distances = _get_scores(trials, f"gate.{preclassifier_set}")
    alpha_squared = float(squared_distances[is_genuine].max())

    def evaluate_candidate(candidate: tuple[float, float]) -> float:
        lambda_factor, gamma = candidate
        is_rejected = squared_distances > lambda_factor * alpha_squared
        costs = np.where(is_rejected, np.inf, forest_costs @ [gamma, 1 - gamma])
        return _compute_cllr_min(costs, is_genuine)

    lambda_factor, gamma = min(product(_LAMBDA_GRID, _EXPONENT_GRID), key=evaluate_candidate)
    return {"alpha_squared": alpha_squared, "lambda": float(lambda_factor), "gamma": float(gamma)}


def _create_threshold_grid(trials: Sequence[EvaluationTrial]) -> Float64Array:
    """Return candidates from the lower tail of the genuine scores, shape (3, n_candidates)."""
    is_genuine = _get_genuine_mask(trials)
    genuine_scores = np.array(
        [_get_scores(trials, name)[is_genuine] for name in _SCORE_BY_THRESHOLD.values()]
    )
    return np.quantile(genuine_scores, _THRESHOLD_QUANTILES, axis=1).T - 1e-3


def _compute_grid_accuracy(trials: Sequence[EvaluationTrial], grid: Float64Array) -> Float64Array:
    """Return the balanced accuracy of each triple of thresholds, shape (n_candidates,) * 3."""
    is_genuine = _get_genuine_mask(trials)
    gain_if_accepted = np.where(is_genuine, 0.5 / is_genuine.sum(), -0.5 / (~is_genuine).sum())
    gmm_passes, hmm_passes, length_passes = (
        (_get_scores(trials, name) > thresholds[:, None]).astype(np.float64)
        for name, thresholds in zip(_SCORE_BY_THRESHOLD.values(), grid, strict=True)
    )
    gains = [hmm_passes * (passes * gain_if_accepted) @ length_passes.T for passes in gmm_passes]
    return 0.5 + np.array(gains)


def _select_thresholds(grid: Float64Array, accuracy: Float64Array) -> MethodParameters:
    best_indices = np.unravel_index(accuracy.argmax(), accuracy.shape)
    return {
        name: float(grid[axis, best_indices[axis]]) for axis, name in enumerate(_SCORE_BY_THRESHOLD)
    }


def tune_two_stage(trials: Sequence[EvaluationTrial]) -> MethodParameters:
    grid = _create_threshold_grid(trials)
    return _select_thresholds(grid, _compute_grid_accuracy(trials, grid))


def tune_two_stage_per_subject(trials: Sequence[EvaluationTrial]) -> dict[str, MethodParameters]:
    """Return thresholds for each subject who has forgeries. The overall accuracy breaks ties."""
    grid = _create_threshold_grid(trials)
    tie_breaker = 1e-3 * _compute_grid_accuracy(trials, grid)
    return {
        name: _select_thresholds(grid, _compute_grid_accuracy(subject_trials, grid) + tie_breaker)
        for name, subject_trials in group_by_subject(trials).items()
        if len({trial.kind for trial in subject_trials}) > 1
    }


# By method. Each tuner takes genuine trials and skilled forgeries.
TUNERS: dict[str, Callable[[Sequence[EvaluationTrial]], MethodParameters]] = {
    "dlf": tune_fusion,
    "pc-gf": partial(tune_preclassifier, preclassifier_set="gf", forest_set="fhe"),
    "pc-fhe": partial(tune_preclassifier, preclassifier_set="fhe", forest_set="gf"),
    "two-stage": tune_two_stage,
}
