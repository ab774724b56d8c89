"""Template adaptation: which accepted probes may become additional templates."""

from edge.features.preprocessing import Trace
from edge.scoring.scorer import Scorer
from edge.signature import Signature
from edge.verification.decision import ComparisonDecision
from edge.verification.settings import FleetSettings
from edge.verification.verifier import verify_probe

MAX_ADAPTED_TEMPLATES = 5
_MIN_LOG10_LR = 1.0
_MIN_UNADAPTED_LOG10_LR = 0.0


def is_eligible_for_adaptation(verdict: ComparisonDecision) -> bool:
    return verdict.decision == "accept" and verdict.has_min_log10_lr(_MIN_LOG10_LR)


def create_adapted_template(
    unadapted_scorer: Scorer, settings: FleetSettings, user: str, probe: Signature
) -> Trace | None:
    """Return the template of `probe`, or None if the references alone favour a forgery.

    Without this check, one falsely accepted forgery would help the next ones to be accepted.
    """
    result = verify_probe(unadapted_scorer, settings, user, probe)
    if result.scores is None or not result.verdict.has_min_log10_lr(_MIN_UNADAPTED_LOG10_LR):
        return None
    return result.scores.trace
