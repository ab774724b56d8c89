"""Text and warnings for the fleet's results, shared by the commands and the administration UI."""

from tabulate import tabulate

from edge.plain_text import Lines, escape_text
from trainer.fleet.collect import CollectionResult
from trainer.fleet.enrolment_evidence import EnrolmentEvidence
from trainer.fleet.errors import FleetWarning
from trainer.fleet.overview import FleetOverview, TerminalOverview
from trainer.fleet.push import PushResult

_UPGRADE_CAUSE = (
    "its last receipt is from an older padsign, which refuses new USB drives and so gets no lock "
    "or erasure"
)
_UPGRADE_REMEDY = "upgrade it from `padsign bundle`, and then insert the drive"
UPGRADE_NOTICE = f"{_UPGRADE_CAUSE}; {_UPGRADE_REMEDY}"
_MAX_LISTED_NAME_COUNT = 5
_LOCK_DESCRIPTIONS = {
    None: "none",
    "desktop": "locked by the desktop",
    "terminal": "locked out by a terminal, after failed attempts",
}
_TABLE_HEADINGS = (
    "terminal",
    "groups",
    "padsign",
    "update",
    "users",
    "last seen",
    "lacks",
    "signatures",
    "accepted",
    "rejected",
)


def format_collection_result(result: CollectionResult) -> str:
    """Return the summary, followed by the next command if enrolments were collected."""
    summary = format_collection_summary(result)
    if result.enrolments:
        return Lines(summary, "Next: `padsign enrolments`, to accept them")
    return summary


def format_collection_summary(result: CollectionResult) -> str:
    if not result.terminals:
        return "nothing new to collect"
    return (
        f"collected from {_format_names(result.terminals)}: audit entries: {result.entries}, "
        f"enrolments: {result.enrolments}, locks: {result.locks}, unlocks: {result.unlocks}, "
        f"templates: {result.templates}"
    )


def list_collection_warnings(result: CollectionResult) -> list[FleetWarning]:
    warnings = [FleetWarning("upload_rejected", message) for message in result.errors]
    for reason in result.ignored:
        warnings.append(FleetWarning("upload_ignored", f"nothing was taken from {reason}"))
    if result.conflicts:
        cause = f"this collection found enrolments in conflict: {_format_names(result.conflicts)}"
        warnings.append(FleetWarning("enrolment_conflicts", cause, "see `padsign enrolments`"))
    if result.requests:
        cause = f"terminals that wait to be approved: {_format_names(result.requests)}"
        warnings.append(FleetWarning("pairing_requests", cause, "see `padsign approve`"))
    if result.disputed:
        cause = "a terminal holds erasures that were not sent from here"
        warnings.append(FleetWarning("disputed_erasures", cause, "see `padsign fleet`"))
    if result.relocked:
        cause = (
            f"locks of this desktop that a terminal had lifted: {result.relocked}. Only the "
            "desktop can lift them, so the next update locks those users again"
        )
        warnings.append(FleetWarning("locks_restored", cause))
    if result.erased_again:
        cause = f"users erased since the backup, and now erased again: {result.erased_again}"
        remedy = "run `padsign train` to finish that"
        warnings.append(FleetWarning("erasures_repeated", cause, remedy))
    return warnings


def list_push_warnings(result: PushResult) -> list[FleetWarning]:
    warnings = list_collection_warnings(result.collected)
    for change in result.reverted:
        warnings.append(FleetWarning("change_reverted", f"reverted: {change}"))
    if result.needs_upgrade:
        cause = f"{_format_names(result.needs_upgrade)}: {_UPGRADE_CAUSE}"
        warnings.append(FleetWarning("terminals_need_upgrade", cause, _UPGRADE_REMEDY))
    if result.repaired:
        cause = (
            "stored models were corrupt, and were discarded and fitted again: "
            f"{_format_names(result.repaired)}"
        )
        warnings.append(FleetWarning("models_repaired", cause, "check the workspace's disk"))
    if result.untrained:
        cause = (
            f"users not trained: {result.untrained}. Terminals cannot verify those who were "
            "enrolled anew"
        )
        remedy = "run `padsign train` and push again"
        warnings.append(FleetWarning("users_untrained", cause, remedy))
    if result.unserved:
        cause = f"no terminal is in the group {_format_names(result.unserved)}"
        remedy = "check its spelling, or see `padsign group`"
        warnings.append(FleetWarning("groups_without_terminal", cause, remedy))
    if result.replaced_fleet:
        cause = f"replaced the update of fleet {result.replaced_fleet}"
        warnings.append(FleetWarning("foreign_update_replaced", cause))
    return warnings


def format_fleet_overview(overview: FleetOverview) -> str:
    serial = overview.stick_update or overview.update
    lines = [f"last update: {serial}; users: {overview.users}; untrained: {overview.untrained}"]
    if not overview.stick_is_current:
        lines.append("there are changes that no USB drive holds yet; run `padsign push DRIVE`")
    if overview.terminals:
        rows = [_format_table_row(terminal) for terminal in overview.terminals]
        table = tabulate(rows, _TABLE_HEADINGS, missingval="-", disable_numparse=True)
        lines += ["", *table.splitlines(), ""]
    else:
        lines.append("no terminal is approved; see `padsign approve`")
    for terminal in overview.terminals:
        lines += [f"{terminal.name}: {notice}" for notice in _list_terminal_notices(terminal)]
    fleet_notices = {
        "erasure unfinished here (run `padsign train`)": _format_names(
            overview.erasures_unfinished
        ),
        "enrolments waiting (see `padsign enrolments`)": overview.enrolments_waiting,
        "enrolments in conflict": _format_names(overview.conflicts),
        "locked": _format_names(overview.locked),
        "of those, only by a terminal's lockout": _format_names(overview.locked_out),
    }
    lines += [f"{label}: {value}" for label, value in fleet_notices.items() if value]
    if not lines[-1]:
        lines.pop()
    return Lines(*lines)


def _list_terminal_notices(terminal: TerminalOverview) -> list[str]:
    notices = list(terminal.errors)
    if terminal.needs_upgrade:
        notices.append(UPGRADE_NOTICE)
    if terminal.held_users is not None:
        notices.append(f"revoked; it may hold {_format_names(terminal.held_users) or 'nobody'}")
    if terminal.erasures_pending:
        notices.append(f"erasure pending: {_format_names(terminal.erasures_pending)}")
    return notices


def format_pending_changes(terminal: TerminalOverview) -> str:
    if terminal.revoked:
        return "(revoked)"
    if terminal.has_all_changes:
        return "nothing"
    pending_items = []
    if terminal.lacks_changes:
        noun = "change" if terminal.lacks_changes == 1 else "changes"
        pending_items.append(f"{terminal.lacks_changes} {noun}")
    pending_items += terminal.lacks_other
    return ", ".join(pending_items) or "see its errors"


def describe_evidence(evidence: EnrolmentEvidence) -> dict[str, str]:
    """Return the facts by label."""
    if evidence.terminal is None:
        facts = {"enrolled": "on the desktop, which records no date"}
    else:
        facts = {
            "terminal": evidence.terminal,
            "supervisor": evidence.supervisor or "",
            "terminal's clock": evidence.clock or "its audit entry is not collected yet",
            "client's time": evidence.till_time or "none given",
        }
    if evidence.entry:
        facts["audit entry"] = evidence.entry
    if evidence.references_replaced:
        facts["signatures"] = "replaced since that enrolment"
    facts["groups"] = _format_names(list(evidence.groups))
    facts["lock"] = _LOCK_DESCRIPTIONS[evidence.lock]
    facts["verdicts collected"] = (
        f"{evidence.accept_count} accepted, {evidence.reject_count} rejected, "
        f"{evidence.override_count} overridden"
    )
    if evidence.last_verdict_clock:
        facts["last verdict"] = evidence.last_verdict_clock
    return facts


def _format_table_row(terminal: TerminalOverview) -> list[object]:
    """Return one cell for each of _TABLE_HEADINGS. None is a missing value."""
    last_seen_date = terminal.last_seen[:10] if terminal.last_seen else "never"
    return [
        escape_text(terminal.name),
        escape_text(", ".join(terminal.groups)),
        terminal.version and escape_text(terminal.version),
        terminal.update,
        terminal.users,
        escape_text(last_seen_date),
        format_pending_changes(terminal),
        terminal.verifications,
        _format_percent(terminal.accept_percent),
        _format_percent(terminal.reject_percent),
    ]


def _format_percent(percent: float | None) -> str | None:
    return None if percent is None else f"{percent} %"


def _format_names(names: list[str]) -> str:
    listed_names = ", ".join(names[:_MAX_LISTED_NAME_COUNT])
    omitted_count = len(names) - _MAX_LISTED_NAME_COUNT
    return f"{listed_names} and {omitted_count} more" if omitted_count > 0 else listed_names
