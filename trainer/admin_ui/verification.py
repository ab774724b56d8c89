"""A trial verification in the administration UI. It counts no attempt and stores no signature."""

import threading
from dataclasses import asdict

from edge.common.identifiers import normalise_name
from edge.errors import AcquisitionError
from edge.pad import CaptureTimeoutError
from edge.scoring.scorer import load_scorer
from edge.verification.decision import ComparisonDecision
from edge.verification.settings import FleetSettings
from edge.verification.verifier import verify_probe
from trainer.admin_ui.sources import CaptureStream, SignatureSource
from trainer.admin_ui.users import UserRequest, create_preview, is_user_locked
from trainer.report.strength import EvidenceStrength, describe_population
from trainer.training.runner import train_user
from trainer.workspace.database import Workspace

_REPLAY_CAUTION = "it is a near-exact copy of a signature on file; try one that is signed anew"
_LOCK_CAUTION = "this person is locked"
_training_lock = threading.Lock()  # a concurrent request waits, and then finds the user trained


class TrialVerificationRequest(UserRequest):
    source: SignatureSource


def ensure_user_trained(workspace: Workspace, request: UserRequest) -> None:
    """The page also requests this while the user signs, to hide the training time."""
    with _training_lock:
        train_user(workspace, normalise_name(request.user))


def run_trial_verification(
    workspace: Workspace, request: TrialVerificationRequest, stream: CaptureStream
) -> dict[str, object]:
    """The response's `cautions` say why a terminal would refuse the probe, whatever its score."""
    try:
        probe = stream.acquire_signature(request.source, "Please sign")
    except CaptureTimeoutError:
        raise
    except AcquisitionError as error:
        verdict = ComparisonDecision.from_acquisition_error(error)
        return asdict(verdict) | {"ink": [], "cautions": []}
    stream.emit_event({"event": "checking"})
    ensure_user_trained(workspace, request)
    user_name = normalise_name(request.user)
    settings = workspace.get_settings()
    scorer = load_scorer(workspace.get_model(user_name))
    result = verify_probe(
        scorer, settings, user_name, probe, replay_descriptors=scorer.replay_descriptors
    )
    cautions = []
    if result.is_replay:
        cautions.append(_REPLAY_CAUTION)
    if is_user_locked(workspace, workspace.get_user_row_id(user_name)):
        cautions.append(_LOCK_CAUTION)
    return asdict(result.verdict) | {
        "ink": create_preview(probe),
        "support": None if result.is_replay else _describe_support(result.verdict, settings),
        "cautions": cautions,
    }


def _describe_support(verdict: ComparisonDecision, settings: FleetSettings) -> str | None:
    """Use the report's verbal scale, limited to the ratio that the calibration supports."""
    if verdict.log10_lr is None:
        return None
    strength = EvidenceStrength.from_decision(verdict)
    if not strength.supported_hypothesis:
        return "the evidence is even between this person and an imitation"
    population = describe_population(settings.calibration)
    label = strength.verbal_label
    if strength.ratio > population.max_supported_ratio:
        label = population.max_verbal_label
    if strength.supported_hypothesis == "H1":
        return f"{label} for this person rather than an imitation"
    return f"{label} for an imitation rather than this person"
