"""The routes of the Terminals view: fleet status, pairing requests and pending enrolments."""

import msgspec

from edge.enrolment.quality import MAX_REFERENCES
from edge.errors import PadsignError
from trainer.admin_ui.drives import resolve_drive
from trainer.admin_ui.error_messages import format_ui_error
from trainer.admin_ui.users import GroupNames, UserRequest, create_preview
from trainer.fleet import enrolment_evidence, enrolments
from trainer.fleet.collect import approve_terminal
from trainer.fleet.delivery import get_delivery_status
from trainer.fleet.enrolment_evidence import EnrolmentEvidence
from trainer.fleet.errors import NoPendingEnrolmentError
from trainer.fleet.formatting import UPGRADE_NOTICE, describe_evidence, format_pending_changes
from trainer.fleet.overview import TerminalOverview, build_fleet_overview
from trainer.fleet.pairing import list_pairing_requests
from trainer.workspace.database import Workspace
from trainer.workspace.keyring import get_keyring

_MAX_LIST_LENGTH = 100


class DriveRequest(msgspec.Struct):
    drive_path: str


class TerminalApprovalRequest(DriveRequest):
    name: str
    fingerprint: str
    groups: GroupNames
    replace: bool = False


class EnrolmentDecisionRequest(msgspec.Struct):
    subject_id: str  # In hexadecimal. Unlike a user id or a terminal's name, it is never reused.
    is_accepted: bool


def summarise_delivery(workspace: Workspace) -> dict[str, object]:
    """Return the argument of `describeDelivery` in delivery.js."""
    status = get_delivery_status(workspace)
    backlogs = status.backlogs.values()
    return {
        "update_number": status.update,
        "drive_path": status.path,
        "is_drive_current": status.is_drive_current,
        "untrained_count": status.untrained_count,
        "unfinished_erasure_count": status.unfinished_erasure_count,
        "terminal_count": len(backlogs),
        "unconfirmed_count": sum(backlog.needs_update for backlog in backlogs),
        "rejecting_count": sum(backlog.has_rejections for backlog in backlogs),
    }


def get_fleet_status(workspace: Workspace, _: object) -> dict[str, object]:
    overview = build_fleet_overview(workspace)
    locked_out_names = set(overview.locked_out)
    pending_enrolments = enrolments.list_pending_enrolments(workspace)[:_MAX_LIST_LENGTH]
    return {
        "fingerprint": get_keyring(workspace).fingerprint,
        "terminals": [_describe_terminal(terminal) for terminal in overview.terminals],
        "locked_user_count": len(overview.locked),
        "locked_users": [
            {"user": name, "lock_origin": "terminal" if name in locked_out_names else "desktop"}
            for name in overview.locked[:_MAX_LIST_LENGTH]
        ],
        "pending_enrolment_count": overview.enrolments_waiting,
        "pending_enrolments": [_describe_enrolment(enrolment) for enrolment in pending_enrolments],
    }


def _describe_terminal(terminal: TerminalOverview) -> dict[str, object]:
    """Return the record of `padsign fleet NAME --json`, with counts in place of exposed users."""
    record: dict[str, object] = msgspec.to_builtins(terminal)
    del record["held_users"]
    exposed_users = terminal.held_users
    return record | {
        "pending_changes": format_pending_changes(terminal),
        "exposed_user_count": None if exposed_users is None else len(exposed_users),
        "errors": [UPGRADE_NOTICE, *terminal.errors] if terminal.needs_upgrade else terminal.errors,
    }


def _describe_enrolment(enrolment: enrolments.PendingEnrolment) -> dict[str, object]:
    return enrolment.to_dict() | {"subject_id": enrolment.subject_id.hex()}


def get_evidence(workspace: Workspace, request: UserRequest) -> dict[str, object]:
    """Return the pending enrolments and users whose id equals or conflicts with `request.user`."""
    with workspace.open_transaction(writing=False):
        pending_enrolments = enrolments.list_pending_enrolments(workspace)
        enrolment_records = []
        for enrolment in enrolment_evidence.filter_by_id(pending_enrolments, request.user):
            evidence = enrolment_evidence.get_candidate_evidence(workspace, enrolment)
            record = _describe_enrolment(enrolment) | _describe_evidence(workspace, evidence)
            enrolment_records.append(record)
        user_evidence = enrolment_evidence.list_user_evidence(workspace, request.user)
        return {
            "pending_enrolments": enrolment_records,
            "users": [_describe_evidence(workspace, evidence) for evidence in user_evidence],
        }


def _describe_evidence(workspace: Workspace, evidence: EnrolmentEvidence) -> dict[str, object]:
    record = {"user": evidence.user, "facts": describe_evidence(evidence)}
    try:
        signatures = enrolment_evidence.read_ink(workspace, evidence)
    except PadsignError as error:
        return record | {"previews": [], "error": format_ui_error(error)}
    previews = [create_preview(signature) for signature in signatures[:MAX_REFERENCES]]
    return record | {"previews": previews}


def list_pairing_request_names(workspace: Workspace, request: DriveRequest) -> list[str]:
    """Omit the fingerprints: anyone can write a request, so one must come from the terminal."""
    try:
        drive = resolve_drive(request.drive_path)
    except PadsignError:
        return []
    names = {pairing_request.name for pairing_request in list_pairing_requests(workspace, drive)}
    return sorted(names)[:_MAX_LIST_LENGTH]


def handle_terminal_approval(workspace: Workspace, request: TerminalApprovalRequest) -> None:
    approve_terminal(
        workspace,
        resolve_drive(request.drive_path),
        request.name,
        request.fingerprint,
        groups=request.groups,
        replace=request.replace,
    )


def handle_enrolment_decision(
    workspace: Workspace, request: EnrolmentDecisionRequest
) -> dict[str, list[str]]:
    """Return a warning for each signature that accepting the enrolment left out."""
    selected_enrolments = [
        enrolment
        for enrolment in enrolments.list_pending_enrolments(workspace)
        if enrolment.subject_id.hex() == request.subject_id
    ]
    if not selected_enrolments:
        raise NoPendingEnrolmentError(
            "this enrolment has already been accepted or declined", "close this dialog"
        )
    if not request.is_accepted:
        enrolments.decline_enrolments(workspace, selected_enrolments)
        return {"warnings": []}
    drop_reasons = enrolments.accept_enrolment(workspace, selected_enrolments)
    return {"warnings": [f"left out {label}: {reason}" for label, reason in drop_reasons.items()]}
