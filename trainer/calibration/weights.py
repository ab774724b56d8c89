"""Fit one method's constants: logistic regression with positive weights."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from edge.methods import METHODS, get_term_names
from edge.signature import Float64Array
from edge.verification.calibration import MethodCalibration
from trainer.calibration.parameters import TUNERS
from trainer.evaluation.metrics import BoolArray
from trainer.evaluation.trials import EvaluationTrial

_TOTAL_WEIGHT_BY_KIND = {"genuine": 0.5, "skilled": 0.5, "random": 0.05}
_RIDGE_PENALTY = 3e-3
# In nats per standard deviation of a term. A term that these corpora do not need may help another.
_MIN_TERM_WEIGHT = 0.05
_PRIOR_PENALTY = 0.5  # It is divided by the number of subjects, so more data outweighs the prior.
# Each trial is also used as if it came from another pad, so that those terms get a weight too.
_PAD_VARIANTS: tuple[dict[str, float], ...] = ({}, {"same_pad": 0}, {"same_pad": 0, "same_size": 0})


def fit_method(
    method: str,
    corpora: Sequence[Sequence[EvaluationTrial]],
    prior: MethodCalibration | None = None,
) -> MethodCalibration:
    """Each corpus has equal weight. The term weights are regularised towards `prior`, or to 0."""
    trials = [trial for corpus in corpora for trial in corpus]
    tuner = TUNERS.get(method)
    parameters = tuner([trial for trial in trials if trial.kind != "random"]) if tuner else {}
    term_rows = [
        METHODS[method].compute_terms(trial.scores | variant, parameters).terms
        for variant in _PAD_VARIANTS
        for trial in trials
    ]
    prior_weights = prior.weights if prior else {}
    observed_names = (name for terms in term_rows for name in terms)
    term_names = list(dict.fromkeys([*prior_weights, *observed_names]))
    term_matrix = np.array([[terms.get(name, 0.0) for name in term_names] for terms in term_rows])

    variant_count = len(_PAD_VARIANTS)
    is_genuine = np.tile([trial.kind == "genuine" for trial in trials], variant_count)
    trial_weights = np.concatenate([_compute_trial_weights(corpus) for corpus in corpora])
    row_weights = np.tile(trial_weights, variant_count)
    row_weights /= variant_count * len(corpora)

    penalty = _RIDGE_PENALTY
    if prior:
        penalty += _PRIOR_PENALTY / len({trial.subject_name for trial in trials})
    prior_vector = np.array([prior_weights.get(name, 0.0) for name in term_names])
    weights, _ = _fit_logistic(term_matrix, is_genuine, row_weights, prior_vector, penalty)

    # The penalty shrinks all weights, and random forgeries shift the offset. The scale and the
    # offset are therefore fitted again, without the random forgeries.
    row_weights *= np.tile([trial.kind != "random" for trial in trials], variant_count)
    weighted_sums = term_matrix @ weights[:, None]
    (scale,), offset = _fit_logistic(
        weighted_sums, is_genuine, row_weights, np.ones(1), penalty / 10
    )

    fitted_weights = dict(zip(term_names, np.round(weights * scale, 4).tolist(), strict=True))
    has_pressure = any(trial.scores["pressure"] for trial in trials)
    unobserved_names = sorted(get_term_names(method, pressure=has_pressure) - fitted_weights.keys())
    return MethodCalibration(
        offset=round(offset, 4),
        weights=fitted_weights | dict.fromkeys(unobserved_names, 0.0),
        parameters={name: round(value, 4) for name, value in parameters.items()},
    )


def _compute_trial_weights(trials: Sequence[EvaluationTrial]) -> Float64Array:
    """Divide each kind's total weight equally among its trials."""
    kinds, kind_indices, counts = np.unique(
        [trial.kind for trial in trials], return_inverse=True, return_counts=True
    )
    total_weights = np.array([_TOTAL_WEIGHT_BY_KIND[kind] for kind in kinds])
    return (total_weights / counts)[kind_indices]


def _fit_logistic(
    terms: Float64Array,
    is_genuine: BoolArray,
    row_weights: Float64Array,
    prior_weights: Float64Array,
    penalty: float,
) -> tuple[Float64Array, float]:
    """Return the weights and the offset of log10 LR = offset - terms @ weights.

    terms: shape (n_rows, n_terms). The optimiser works on standardised terms, in nats.
    """
    mean = row_weights @ terms / row_weights.sum()
    standard_deviations = np.sqrt(row_weights @ (terms - mean) ** 2 / row_weights.sum()) + 1e-6
    design_matrix = np.c_[(mean - terms) / standard_deviations, np.ones(len(terms))]
    signed_design_matrix = design_matrix * np.where(is_genuine, 1, -1)[:, None]
    prior_coefficients = np.r_[prior_weights * standard_deviations * np.log(10), 0]
    penalties = np.r_[np.full(len(prior_weights), penalty), 1e-6]

    def compute_loss_and_gradient(coefficients: Float64Array) -> tuple[float, Float64Array]:
        margins = signed_design_matrix @ coefficients
        displacement = coefficients - prior_coefficients
        loss = row_weights @ np.logaddexp(0, -margins) + penalties @ displacement**2
        likelihood_gradient = (row_weights * expit(-margins)) @ signed_design_matrix
        return loss, 2 * penalties * displacement - likelihood_gradient

    # A constant term has no minimum weight, and the offset has no bound.
    min_weights = [_MIN_TERM_WEIGHT if value > 1e-3 else 0.0 for value in standard_deviations]
    bounds = [(min_weight, None) for min_weight in [*min_weights, None]]
    result = minimize(
        compute_loss_and_gradient, prior_coefficients, jac=True, method="L-BFGS-B", bounds=bounds
    )
    log10_coefficients = result.x / np.log(10)
    weights = log10_coefficients[:-1] / standard_deviations
    return weights, float(log10_coefficients[-1] + mean @ weights)
