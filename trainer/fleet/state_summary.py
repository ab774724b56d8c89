"""The administrator's settings as each update records them, for a workspace restored later."""

from collections.abc import Iterator

import msgspec

from edge.common.crypto import compute_digest
from trainer.fleet.supervisors import get_supervisors
from trainer.workspace import terminals, users
from trainer.workspace.database import Workspace
from trainer.workspace.enrolments import list_latest_declined_subject_ids
from trainer.workspace.erasures import get_legal_holds
from trainer.workspace.keyring import get_keyring
from trainer.workspace.locks import has_desktop_lock
from trainer.workspace.models import has_adapted_templates

# Only the latest changes are listed, so that the time of a push does not grow with the user count.
MAX_USER_STATES = 2000
_RECENT_ID_TAG_BYTES = 8


class UserState(msgspec.Struct, frozen=True, array_like=True):
    subject_id: bytes
    references_digest: bytes
    groups: tuple[str, ...]
    is_locked: bool  # by the desktop
    has_adapted_templates: bool


class StateSummary(msgspec.Struct, frozen=True):
    """It holds no user id, so a USB drive that outlives an erasure names nobody."""

    lineage: bytes  # of the push history
    settings: dict[str, str]
    supervisors: dict[str, str]  # the fingerprint of each code, by name
    terminal_groups: dict[str, tuple[str, ...]]  # by fingerprint
    # The subject id of each held user, if still enrolled, by the keyed hash of the id.
    legal_holds: dict[bytes, bytes | None] = msgspec.field(name="holds")
    user_states: list[UserState]
    last_omitted_change: int  # the number of the latest change that `user_states` leaves out
    recent_ids: dict[int, bytes]  # the keyed hashes of the latest enrolled ids, by row id
    declined_enrolments: list[bytes]  # the latest subject ids


class ReviewBaseline(msgspec.Struct, frozen=True):
    """The workspace's sequence numbers when it was found to be out of date."""

    last_change_number: int = msgspec.field(name="last_change")
    last_user_row_id: int = msgspec.field(name="last_user")
    serial: int  # References that were replaced after this push were replaced deliberately.


def create_baseline(workspace: Workspace, serial: int) -> ReviewBaseline:
    return ReviewBaseline(
        last_change_number=users.get_last_admin_change_number(workspace),
        last_user_row_id=users.get_last_assigned_user_row_id(workspace),
        serial=serial,
    )


def create_state_summary(workspace: Workspace, lineage: bytes) -> StateSummary:
    admin_changes = users.list_latest_admin_changes(workspace, MAX_USER_STATES + 1)
    omitted_changes = admin_changes[MAX_USER_STATES:]
    return StateSummary(
        lineage=lineage,
        settings=_describe_settings(workspace),
        supervisors=_get_supervisor_fingerprints(workspace),
        terminal_groups={
            terminal.keys.fingerprint: terminal.groups
            for terminal in terminals.list_active_terminals(workspace)
        },
        legal_holds=_get_held_subject_ids(workspace),
        user_states=[
            _get_user_state(workspace, change.user_row_id, change.references_digest)
            for change in admin_changes[:MAX_USER_STATES]
        ],
        last_omitted_change=omitted_changes[0].number if omitted_changes else 0,
        recent_ids=_get_recent_id_tags(workspace),
        declined_enrolments=list_latest_declined_subject_ids(workspace, MAX_USER_STATES),
    )


def _get_held_subject_ids(workspace: Workspace) -> dict[bytes, bytes | None]:
    keyring = get_keyring(workspace)
    subject_ids = {}
    for user_name in get_legal_holds(workspace):
        user_row_id = workspace.find_user_row_id(user_name)
        subject_id = workspace.get_subject_id(user_row_id) if user_row_id else None
        subject_ids[keyring.compute_name_tag(user_name)] = subject_id
    return subject_ids


def _get_recent_id_tags(workspace: Workspace) -> dict[int, bytes]:
    keyring = get_keyring(workspace)
    return {
        user.row_id: keyring.compute_name_tag(user.name)[:_RECENT_ID_TAG_BYTES]
        for user in users.list_latest_users(workspace, MAX_USER_STATES)
    }


def list_differences(
    workspace: Workspace, later_summary: StateSummary, baseline: ReviewBaseline
) -> Iterator[str]:
    """Describe each part of `later_summary` that a push from `workspace` would revert."""
    for name, value in _describe_settings(workspace).items():
        later_value = later_summary.settings.get(name, value)
        if later_value != value:
            yield f"the setting {name} would go back from {later_value} to {value}"
    supervisors = get_supervisors(workspace)
    revoked_fingerprints = set(terminals.list_revoked_fingerprints(workspace))
    for name, code_fingerprint in later_summary.supervisors.items():
        if name not in supervisors and code_fingerprint not in revoked_fingerprints:
            yield f"the code of the supervisor {name!r} would stop working"
    for terminal in terminals.list_active_terminals(workspace):
        later_groups = later_summary.terminal_groups.get(terminal.keys.fingerprint, terminal.groups)
        if later_groups != terminal.groups:
            description = _describe_group_change(later_groups, terminal.groups)
            yield f"terminal {terminal.name!r}: {description}"
    yield from _list_hold_differences(workspace, later_summary)
    for later_state in later_summary.user_states:
        yield from _list_user_differences(workspace, later_state, baseline)
    if later_summary.last_omitted_change > baseline.last_change_number:
        yield "changes to more users than a USB drive can list"
    yield from _list_enrolment_differences(workspace, later_summary, baseline)


def _list_hold_differences(workspace: Workspace, later_summary: StateSummary) -> Iterator[str]:
    keyring = get_keyring(workspace)
    names_by_tag = {keyring.compute_name_tag(name): name for name in get_legal_holds(workspace)}
    later_holds = later_summary.legal_holds
    for tag in names_by_tag.keys() - later_holds.keys():
        yield f"{names_by_tag[tag]!r}: a legal hold that was released would be in force again"
    for tag in later_holds.keys() - names_by_tag.keys():
        if user := users.find_user_by_subject_id(workspace, later_holds[tag]):
            yield f"{user.name!r}: the legal hold would be lost"


def _list_user_differences(
    workspace: Workspace, later_state: UserState, baseline: ReviewBaseline
) -> Iterator[str]:
    user = users.find_user_by_subject_id(workspace, later_state.subject_id)
    if user is None:
        return
    state = _get_user_state(workspace, user.row_id, workspace.get_references_digest(user.row_id))
    is_replaced_again = (
        user.replaced_after_serial is not None and user.replaced_after_serial >= baseline.serial
    )
    if state.references_digest != later_state.references_digest and not is_replaced_again:
        yield f"{user.name!r}: references that were replaced would be accepted again"
    if state.groups != later_state.groups:
        yield f"{user.name!r}: {_describe_group_change(later_state.groups, state.groups)}"
    if later_state.is_locked and not state.is_locked:
        yield f"{user.name!r}: the administrator's lock would be lost"
    if state.is_locked and not later_state.is_locked:
        yield f"{user.name!r}: a lock that was lifted would be in force again"
    if state.has_adapted_templates and not later_state.has_adapted_templates:
        yield f"{user.name!r}: adapted templates that were dropped would be used again"


def _list_enrolment_differences(
    workspace: Workspace, later_summary: StateSummary, baseline: ReviewBaseline
) -> Iterator[str]:
    later_tags = {
        tag
        for user_row_id, tag in later_summary.recent_ids.items()
        if user_row_id > baseline.last_user_row_id
    }
    if lost_tags := later_tags.difference(_get_recent_id_tags(workspace).values()):
        qualifier = "at least " if len(later_tags) >= MAX_USER_STATES else ""
        yield f"users enrolled since the backup would be lost: {qualifier}{len(lost_tags)}"


def _describe_group_change(later_groups: tuple[str, ...], groups: tuple[str, ...]) -> str:
    return f"the groups would go back from {', '.join(later_groups)} to {', '.join(groups)}"


def _get_user_state(workspace: Workspace, user_row_id: int, references_digest: bytes) -> UserState:
    subject_id = workspace.get_subject_id(user_row_id)
    return UserState(
        subject_id=subject_id,
        references_digest=references_digest,
        groups=workspace.get_user_groups(user_row_id),
        is_locked=has_desktop_lock(workspace, subject_id),
        has_adapted_templates=has_adapted_templates(workspace, user_row_id),
    )


def _get_supervisor_fingerprints(workspace: Workspace) -> dict[str, str]:
    supervisors = get_supervisors(workspace)
    return {name: supervisor.code_fingerprint for name, supervisor in supervisors.items()}


def _describe_settings(workspace: Workspace) -> dict[str, str]:
    settings = workspace.get_settings()
    calibration_label = "shipped"
    # Per-user parameters are left out, because an erasure changes them.
    if calibration := settings.filter_user_parameters(lambda _: False).custom_calibration:
        calibration_digest = compute_digest(msgspec.msgpack.encode(calibration))[:4].hex()
        calibration_label = f"{calibration.population} ({calibration_digest})"
    return {
        "method": settings.method,
        "policy": settings.policy,
        "refresh": "on" if settings.adaptation_enabled else "off",
        "calibration": calibration_label,
    }
