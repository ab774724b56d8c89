"""The state of the fleet, as `padsign fleet` and the administration UI show it."""

from dataclasses import dataclass

from trainer.fleet import enrolments
from trainer.fleet.delivery import TerminalBacklog, get_delivery_status
from trainer.workspace import terminals
from trainer.workspace.change_log import count_changes
from trainer.workspace.database import Workspace
from trainer.workspace.erasures import format_erasure_id, list_unfinished_erasures
from trainer.workspace.locks import has_desktop_lock, list_locked_users
from trainer.workspace.pushes import count_pushes_after
from trainer.workspace.terminals import TerminalRecord
from trainer.workspace.users import count_users, find_user_by_subject_id


@dataclass(frozen=True, slots=True)
class TerminalOverview:
    """The field names are keys of `padsign fleet --json`."""

    name: str
    fingerprint: str
    groups: tuple[str, ...]
    revoked: bool
    version: str | None  # of its padsign
    needs_upgrade: bool
    update: int | None  # the serial of its installed update
    users: int | None
    last_seen: str | None
    lacks_changes: int  # to users, erasures included
    lacks_updates: int  # the number of later pushes, which also carry settings and supervisors
    lacks_other: list[str]  # what it lacks apart from `lacks_changes`
    has_all_changes: bool  # pushed or not, and it rejected none of them
    erasures_pending: list[str]
    errors: list[str]
    verifications: int
    accept_percent: float | None
    reject_percent: float | None
    retry_percent: float | None
    held_users: list[str] | None  # whose templates it may hold; None unless it is revoked


@dataclass(frozen=True, slots=True)
class FleetOverview:
    """The field names are the keys of `padsign fleet --json`."""

    update: int  # the serial of the last push that was started
    stick_update: int | None  # the serial of the last push that was completed
    stick_is_current: bool  # A push now would add nothing to that one.
    users: int
    untrained: int
    erasures_unfinished: list[str]  # on the desktop itself
    enrolments_waiting: int
    conflicts: list[str]
    locked: list[str]
    locked_out: list[str]  # those of `locked` who have only a terminal's lockout
    terminals: list[TerminalOverview]


def build_fleet_overview(workspace: Workspace) -> FleetOverview:
    with workspace.open_transaction(writing=False):
        pending_enrolments = enrolments.list_pending_enrolments(workspace)
        unfinished_erasures = list_unfinished_erasures(workspace)
        delivery_status = get_delivery_status(workspace)
        locked_names = list_locked_users(workspace)
        sorted_terminals = sorted(
            terminals.get_terminals(workspace).values(),
            key=lambda terminal: (terminal.is_revoked, terminal.name),
        )
        terminal_overviews = []
        for terminal in sorted_terminals:
            backlog = delivery_status.backlogs.get(terminal.keys.fingerprint)
            terminal_overviews.append(
                _build_terminal_overview(workspace, terminal, unfinished_erasures, backlog)
            )
        return FleetOverview(
            update=workspace.get_serial(),
            stick_update=delivery_status.update,
            stick_is_current=delivery_status.is_drive_current,
            users=count_users(workspace),
            untrained=delivery_status.untrained_count,
            erasures_unfinished=list(map(format_erasure_id, unfinished_erasures)),
            enrolments_waiting=len(pending_enrolments),
            conflicts=enrolments.list_conflicting_names(pending_enrolments),
            locked=locked_names,
            locked_out=[name for name in locked_names if not _has_desktop_lock(workspace, name)],
            terminals=terminal_overviews,
        )


def _has_desktop_lock(workspace: Workspace, user_name: str) -> bool:
    subject_id = workspace.get_subject_id(workspace.get_user_row_id(user_name))
    return has_desktop_lock(workspace, subject_id)


def _build_terminal_overview(
    workspace: Workspace,
    terminal: TerminalRecord,
    unfinished_erasures: list[bytes],
    backlog: TerminalBacklog | None,
) -> TerminalOverview:
    """`backlog` is None for a revoked terminal."""
    report = terminal.status_report
    update = terminal.installed_update
    installed_revision = terminals.get_installed_revision(workspace, terminal)
    change_count = sum(
        count_changes(workspace, group, installed_revision) for group in terminal.groups
    )
    pending_erasures = terminals.list_pending_erasures(workspace, terminal)
    exposed_users = None
    if terminal.is_revoked:
        exposed_users = terminals.list_exposed_users(workspace, terminal)
    else:
        pending_erasures = list(dict.fromkeys(pending_erasures + unfinished_erasures))
    return TerminalOverview(
        name=terminal.name,
        fingerprint=terminal.keys.fingerprint,
        groups=terminal.groups,
        revoked=terminal.is_revoked,
        version=report.version if report else None,
        needs_upgrade=terminal.needs_upgrade,
        update=update.serial if update else None,
        users=report.user_count if report else None,
        last_seen=terminal.last_seen,
        lacks_changes=change_count + len(pending_erasures),
        lacks_updates=count_pushes_after(workspace, update.serial if update else 0),
        lacks_other=backlog.missing_parts if backlog else [],
        has_all_changes=backlog.is_empty if backlog else False,
        erasures_pending=list(map(format_erasure_id, pending_erasures)),
        errors=_list_errors(workspace, terminal),
        verifications=sum(terminal.outcome_counts.values()),
        accept_percent=_compute_outcome_percent(terminal, "accept"),
        reject_percent=_compute_outcome_percent(terminal, "reject"),
        retry_percent=_compute_outcome_percent(terminal, "retry"),
        held_users=exposed_users,
    )


def _compute_outcome_percent(terminal: TerminalRecord, outcome: str) -> float | None:
    verification_count = sum(terminal.outcome_counts.values())
    if not verification_count:
        return None
    return round(100 * terminal.outcome_counts.get(outcome, 0) / verification_count, 1)


def _list_errors(workspace: Workspace, terminal: TerminalRecord) -> list[str]:
    errors = []
    if report := terminal.status_report:
        errors += report.problems
        for name in _list_user_names(workspace, report.unsupported_subject_ids):
            errors.append(f"cannot run the model of {name!r}; upgrade the terminal")
        for name in _list_user_names(workspace, report.corrupt_subject_ids):
            errors.append(f"the stored model of {name!r} is corrupt; the next push replaces it")
    for name in _list_user_names(workspace, terminal.disputed_subject_ids):
        errors.append(
            f"holds an erasure of {name!r} that this desktop did not send, so they are locked; "
            "remove them, and enrol them anew if they never asked to be erased"
        )
    errors += [f"audit log: {problem}" for problem in terminal.log_problems]
    return errors


def _list_user_names(workspace: Workspace, subject_ids: list[bytes]) -> list[str]:
    """Subjects that are not enrolled are left out."""
    users = (find_user_by_subject_id(workspace, subject_id) for subject_id in subject_ids)
    return [user.name for user in users if user]
