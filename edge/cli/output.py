"""Printing for both command lines: results on standard output, diagnostics on standard error."""

import json
from collections.abc import Mapping
from typing import Any

import click

from edge.cli.closed_pipes import exit_if_output_closed
from edge.errors import describe_error
from edge.plain_text import Lines, escape_text

_OPTIONAL_AUDIT_FIELDS = ("user", "reference", "till_time", "supervisor", "log10_lr", "note")


def print_result(record: Mapping[str, object], as_json: bool, text: str | None = None) -> None:
    """Print `record` as JSON, or else `text`, or else one field of `record` on each line.

    `text` is escaped, its line breaks included. Pass `Lines` to print several lines.
    """
    if text is None:
        text = Lines(*(f"{name}: {_format_value(value)}" for name, value in record.items()))
    click.echo(json.dumps(record) if as_json else escape_text(text))


def _format_value(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value)) or "-"
    return "-" if value is None else str(value)


def print_diagnostic(message: str) -> None:
    """Print the escaped `message` on standard error."""
    click.echo(escape_text(message), err=True)


def print_error(error: Exception, prefix: str = "") -> None:
    """Print `error` on standard error: in one line, unless it has `details`."""
    message = error.args[0] if error.args else None
    lines = message.lines if isinstance(message, Lines) else (describe_error(error),)
    print_diagnostic(Lines(f"error: {prefix}{lines[0]}", *lines[1:]))


def print_verdict(record: Mapping[str, Any], as_json: bool) -> None:
    if record["file"]:
        text = f"{record['file']}: {record['decision']} for {record['user']}"
    else:
        text = f"{record['user']}: {record['decision']}"
    if record.get("log10_lr") is not None:
        text += f" (log10 LR {record['log10_lr']:+.2f})"
    if record.get("provisional"):
        text += " (provisional: the administrator has not yet accepted this enrolment)"
    if record["reasons"]:
        text += " - " + "; ".join(record["reasons"])
    print_result(record, as_json, text)


def print_audit_result(
    terminal_name: str, entry_count: int, problems: list[str], as_json: bool
) -> bool:
    """Print the result of an audit log's integrity check, and return whether it passed."""
    is_intact = not problems
    record = {
        "terminal": terminal_name,
        "entries": entry_count,
        "ok": is_intact,
        "problems": problems,
    }
    status_text = "intact" if is_intact else "NOT intact"
    summary = f"{terminal_name}: the log is {status_text}; entries: {entry_count}"
    print_result(record, as_json, Lines(summary, *(f"  {problem}" for problem in problems)))
    return is_intact


def print_audit_entry(entry: Mapping[str, Any], as_json: bool) -> None:
    exit_if_output_closed()
    entry_id = ":".join(str(entry[name]) for name in ("terminal", "number") if name in entry)
    text = f"{entry_id} {entry['clock']} {entry['kind']} {entry['outcome']}"
    for name in _OPTIONAL_AUDIT_FIELDS:
        if entry.get(name) is not None:
            text += f" {name}={entry[name]!r}"
    for reason in entry.get("reasons", ()):
        text += f" - {reason!r}"
    print_result(entry, as_json, text)
