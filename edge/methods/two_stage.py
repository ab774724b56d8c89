"""Wan, Wan and Lin: a GMM on global features, then an HMM on segments."""

import math

from edge.methods.base import MethodScores, ScoreMap, ScoringMethod

_GMM_REASON = "different size, duration or pressure"
_HMM_REASON = "different strokes"


def compress_margin(margin: float) -> float:
    """Negate and compress a log likelihood margin, whose tail is too long for a linear weight."""
    return -math.asinh(margin / 10)


def score_gmm(scores: ScoreMap, _parameters: ScoreMap) -> MethodScores:
    return MethodScores({"gmm": compress_margin(scores["gmm.margin"])}, reasons=(_GMM_REASON,))


def score_hmm(scores: ScoreMap, _parameters: ScoreMap) -> MethodScores:
    terms = {"hmm": compress_margin(scores["hmm.margin"]), "short": max(-scores["hmm.length"], 0.0)}
    return MethodScores(terms, reasons=(_HMM_REASON,))


def score_two_stage(scores: ScoreMap, parameters: ScoreMap) -> MethodScores:
    gmm_stage = score_gmm(scores, parameters)
    if scores["gmm.margin"] <= parameters["log_c_g"]:
        terms = gmm_stage.terms | {"gated": 1.0}
        return MethodScores(terms, is_accepted=False, reasons=gmm_stage.reasons)
    hmm_stage = score_hmm(scores, parameters)
    is_accepted = (
        scores["hmm.margin"] > parameters["log_c_h"]
        and scores["hmm.length"] > parameters["log_c_l"]
    )
    return MethodScores(gmm_stage.terms | hmm_stage.terms, is_accepted, hmm_stage.reasons)


GMM_METHOD = ScoringMethod(score_gmm, term_names=frozenset({"gmm"}), sources=("gmm",))
HMM_METHOD = ScoringMethod(score_hmm, term_names=frozenset({"hmm", "short"}), sources=("hmm",))
TWO_STAGE_METHOD = ScoringMethod(
    score_two_stage, term_names=frozenset({"gmm", "hmm", "short", "gated"}), sources=("gmm", "hmm")
)
