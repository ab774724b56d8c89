"""Load the inputs of a report, from a signature file or from a collected audit entry."""

import hashlib
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass, field
from pathlib import Path

from edge.common.files import read_bounded_file
from edge.common.identifiers import normalise_name
from edge.errors import PadsignError
from edge.features.preprocessing import preprocess_signature
from edge.features.replay_detection import compute_replay_descriptor, is_replay
from edge.formats import MAX_FILE_BYTES, parse_signature
from edge.service.verification import REPLAY_REASON
from edge.signature import Float64Array, Signature
from trainer.fleet.audit_logs import (
    deserialise_detail_signatures,
    find_verification_entry,
    iter_audit_entries,
)
from trainer.report.decision_inputs import (
    IrreproducibleDecisionError,
    LoggedDecision,
    find_decision_model,
    list_template_candidates,
)
from trainer.report.reproduction import Reproduction, reproduce_decision
from trainer.workspace import terminals
from trainer.workspace.database import Workspace, deserialise_references


class UnscoredEntryError(PadsignError):
    code = "unscored_audit_entry"

    def __init__(self, entry_id: str, reasons: Sequence[str]) -> None:
        super().__init__(
            f"{entry_id}: no report, because the terminal did not score it ({', '.join(reasons)})",
            "choose an entry with a score from `padsign audit --user USER`",
        )


@dataclass(frozen=True, slots=True)
class ForensicCase:
    user: str
    references: Sequence[Signature]
    model: bytes
    probe: Signature
    origin: str  # The probe's file or audit entry.
    sha256: str  # Of that file or entry, in hexadecimal.
    metadata: dict[str, str] = field(default_factory=dict)  # Rows of the page's header, by label.
    caveat: str | None = None  # Set if `references` are not the user's current ones.
    replay_source: str | None = None  # Describes a logged signature that has the same recording.
    # Only for an audit entry:
    logged_decision: LoggedDecision | None = None
    reproduction: Reproduction | None = None
    no_finding_reason: str | None = None  # If it is set, `references` and `model` are empty.


def load_case_from_file(workspace: Workspace, user: str, path: Path) -> ForensicCase:
    user_name = normalise_name(user)
    data = read_bounded_file(path, MAX_FILE_BYTES)
    parse_result = parse_signature(data, str(path))
    user_row_id = workspace.get_user_row_id(user_name)
    return ForensicCase(
        user=user_name,
        references=deserialise_references(*workspace.get_serialised_references(user_row_id)),
        model=workspace.get_model(user_name),
        probe=parse_result.signature,
        origin=str(path),
        sha256=hashlib.sha256(data).hexdigest(),
        metadata={"How the file was read": "; ".join([parse_result.format, *parse_result.notes])},
    )


def load_case_from_audit_entry(workspace: Workspace, entry_id: str) -> ForensicCase:
    """`entry_id` is TERMINAL:NUMBER. An irreproducible decision sets `no_finding_reason`."""
    terminal, entry, detail = find_verification_entry(workspace, entry_id)
    if detail.log10_lr is None:
        raise UnscoredEntryError(entry_id, detail.reasons)
    decision = LoggedDecision(terminal, entry, detail)
    case = _create_logged_case(workspace, decision, entry_id)
    try:
        decision_model = find_decision_model(workspace, decision)
        template_candidates = list_template_candidates(workspace, decision, decision_model.model)
        reproduction = reproduce_decision(
            detail, case.probe, decision_model, template_candidates, workspace.get_settings()
        )
    except IrreproducibleDecisionError as error:
        return replace(case, no_finding_reason=error.cause)
    return replace(
        case,
        references=decision_model.references,
        model=decision_model.model,
        caveat=decision_model.caveat,
        reproduction=reproduction,
    )


def _create_logged_case(
    workspace: Workspace, decision: LoggedDecision, entry_id: str
) -> ForensicCase:
    """Return a case that has only the data of the audit logs: no references and no model."""
    probe = deserialise_detail_signatures(decision.detail)[0]
    replay_source = _find_replay_source(workspace, decision, probe)
    if not replay_source and REPLAY_REASON in decision.detail.reasons:
        replay_source = "an earlier signature, as the terminal found"
    return ForensicCase(
        user=decision.detail.user,
        references=(),
        model=b"",
        probe=probe,
        origin=f"audit entry {entry_id}",
        sha256=(decision.entry.detail_digest or b"").hex(),
        metadata=_describe_decision(decision),
        replay_source=replay_source,
        logged_decision=decision,
    )


def _describe_decision(decision: LoggedDecision) -> dict[str, str]:
    terminal = decision.terminal
    entry = decision.entry
    detail = decision.detail
    outcome = f"{entry.outcome}, at a log10 LR of {detail.log10_lr:+.2f}"
    # The terminal ranks its other reasons without the weights, so they can contradict the terms.
    if REPLAY_REASON in detail.reasons:
        outcome += f"; {REPLAY_REASON}"
    revocation_note = ", since revoked" if terminal.is_revoked else ""
    log_problems = terminal.log_problems + [
        f"entries {first_number}-{last_number} were lost in a restore"
        for first_number, last_number in terminal.lost_entry_ranges
    ]
    metadata = {
        "Terminal": f"{terminal.name} ({terminal.keys.fingerprint}){revocation_note}",
        "Decision at the time": outcome,
        "Model at the time": entry.model,
        "Transaction reference": detail.reference,
        "Client's time": entry.till_time,
        "Terminal's clock": f"{entry.clock}, {entry.uptime_s:.0f} s into the boot {entry.boot}",
        "Audit log": "; ".join(log_problems) or "its hash chain was intact when collected",
    }
    return {label: text for label, text in metadata.items() if text}


def _find_replay_source(
    workspace: Workspace, decision: LoggedDecision, probe: Signature
) -> str | None:
    """Describe another of the user's logged probes that has the same recording as `probe`.

    A terminal's replay detection covers only its own attempts, so this searches every log.
    """
    probe_descriptor = _try_compute_descriptor(probe)
    if probe_descriptor is None:
        return None
    for terminal in terminals.get_terminals(workspace).values():
        is_same_terminal = terminal.id == decision.terminal.id
        for entry, detail in iter_audit_entries(workspace, terminal, decision.detail.user):
            if is_same_terminal and entry.number >= decision.entry.number:
                break
            if entry.kind != "verification" or not (detail and detail.signatures):
                continue
            descriptor = _try_compute_descriptor(deserialise_detail_signatures(detail)[0])
            if descriptor is None or not is_replay(probe_descriptor, [descriptor]):
                continue
            entry_description = f"audit entry {terminal.name}:{entry.number}"
            if is_same_terminal:
                return f"an earlier signature, {entry_description}"
            # The clocks of two terminals cannot prove which entry came first.
            return f"{entry_description}, or its original"
    return None


def _try_compute_descriptor(signature: Signature) -> Float64Array | None:
    """Return the replay descriptor, or None for an unusable signature such as a dot."""
    try:
        return compute_replay_descriptor(preprocess_signature(signature))
    except PadsignError:
        return None
