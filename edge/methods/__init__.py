"""The verification methods. To add one, define a ScoringMethod and list it in METHODS."""

from edge.methods import aligned, baseline, forests, fused, two_stage
from edge.methods.base import ScoringMethod

METHODS: dict[str, ScoringMethod] = {
    "fused": fused.FUSED_METHOD,
    "aligned": aligned.ALIGNED_METHOD,
    "dtw": baseline.DTW_METHOD,
    "gf": forests.create_forest_method("gf"),
    "asf": forests.create_forest_method("asf"),
    "fhe": forests.create_forest_method("fhe"),
    "dlf": forests.DLF_METHOD,
    "pc-gf": forests.create_preclassified_method(preclassifier_set="gf", forest_set="fhe"),
    "pc-fhe": forests.create_preclassified_method(preclassifier_set="fhe", forest_set="gf"),
    "gmm": two_stage.GMM_METHOD,
    "hmm": two_stage.HMM_METHOD,
    "two-stage": two_stage.TWO_STAGE_METHOD,
}
DEFAULT_METHOD = "fused"
TEMPLATE_METHOD = "aligned"  # replaces the fleet's method for an untrained model


def get_term_names(method: str, *, pressure: bool) -> frozenset[str]:
    """Return the terms that a calibration of `method` must weight, with or without pressure."""
    term_names = METHODS[method].term_names
    return term_names if pressure else term_names - aligned.PRESSURE_TERMS
