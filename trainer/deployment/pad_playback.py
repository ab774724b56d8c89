"""Compare the daemon's decisions on signatures played on an emulated pad with those on files."""

import secrets
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edge.daemon import client
from edge.pad import EmulatedPad
from edge.scoring.scorer import ScorerCache
from edge.signature import Signature
from edge.storage.state import TerminalState
from edge.verification.verifier import verify_probe
from trainer.deployment.errors import DeploymentStepError
from trainer.deployment.steps import Deployment


class DecisionPair(NamedTuple):
    from_file: str
    from_pad: str


def compare_decisions(
    deployment: Deployment, driver_name: str, claims: Sequence[tuple[str, Signature]]
) -> list[DecisionPair]:
    """Verify each (user name, probe) of `claims` both ways, as a first attempt."""
    decision_pairs = []
    scorer_cache = ScorerCache()
    has_pressure = any(probe.has_pressure for _, probe in claims)
    with (
        tempfile.TemporaryFile() as log_file,
        EmulatedPad(driver_name, paced=False) as pad,
        deployment.run_daemon(
            pad, pad_options="" if has_pressure else ",pressure=off", stderr=log_file
        ),
        TerminalState(deployment.state_directory) as state,
    ):
        settings = state.store.get_rules().settings
        for user_name, probe in claims:
            user = state.get_user(user_name)
            with state.history.open_transaction():
                state.history.delete_subject_history(user.subject_id)
            scorer = scorer_cache.get_scorer(user.model)
            file_result = verify_probe(scorer, settings, user_name, probe).verdict
            pad_decision = _request_first_decision(deployment.socket_path, pad, user_name, probe)
            decision_pairs.append(DecisionPair(file_result.decision, pad_decision))
    return decision_pairs


def _request_first_decision(
    socket_path: Path, pad: EmulatedPad, user_name: str, probe: Signature
) -> str:
    """Play `probe` to the daemon. If the daemon asks for another signature, cancel the request."""
    decision = "retry"
    request_id = secrets.token_hex(8)
    body = {"id": request_id, "user": user_name, "tries": 1}
    url = "/v1/verifications?ink=false"
    with client.open_event_stream(socket_path, "POST", url, body) as events:
        for event in events:
            if event["event"] == "ready":
                pad.play(probe)
            elif event["event"] == "retry":
                with client.open_event_stream(socket_path, "DELETE", f"/v1/requests/{request_id}"):
                    break
            elif event["event"] == "error":
                raise DeploymentStepError(f"the verification failed: {event['message']}")
            decision = event.get("decision", decision)
    return decision
