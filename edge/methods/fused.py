"""The default method, `fused`: the terms of `aligned`, the forests, and the GMM and HMM."""

from edge.methods.aligned import ALIGNED_METHOD, score_aligned
from edge.methods.base import MethodScores, ScoreMap, ScoringMethod
from edge.methods.forests import compute_negative_log_probability
from edge.methods.two_stage import compress_margin


def score_fused(scores: ScoreMap, parameters: ScoreMap) -> MethodScores:
    aligned = score_aligned(scores, parameters)
    forest_terms = [
        compute_negative_log_probability(scores, feature_set)
        for feature_set in ("gf", "asf", "fhe")
    ]
    gmm_term = compress_margin(scores["gmm.margin"])
    hmm_term = compress_margin(scores["hmm.margin"])
    terms = aligned.terms | {"forests": sum(forest_terms) / 3, "stages": (gmm_term + hmm_term) / 2}
    return MethodScores(terms, reasons=aligned.reasons)


FUSED_METHOD = ScoringMethod(
    score_fused,
    term_names=ALIGNED_METHOD.term_names | {"forests", "stages"},
    sources=("match", "forest.gf", "forest.asf", "forest.fhe", "gmm", "hmm"),
)
