"""Verification of signature files, for the `verify` command of both command lines."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from edge.cli.base import EXIT_ERROR, EXIT_STATUS_BY_DECISION
from edge.cli.closed_pipes import exit_if_output_closed
from edge.cli.output import print_diagnostic, print_result, print_verdict
from edge.errors import EXPECTED_ERRORS, describe_error, get_error_code

if TYPE_CHECKING:
    from edge.signature import Signature
    from edge.verification.decision import ComparisonDecision


def verify_files(
    claims: Iterable[tuple[str, Path]],
    verify_signature: Callable[[str, Signature], ComparisonDecision],
    as_json: bool,
) -> list[int]:
    """Print a verdict or an error for each (user name, path), and return the exit statuses."""
    statuses = []
    for user_name, path in claims:
        exit_if_output_closed()
        record: dict[str, object] = {"user": user_name, "file": str(path)}
        try:
            verdict = verify_signature(user_name, _read_probe(path))
        except EXPECTED_ERRORS as error:
            message = describe_error(error)
            prefix = "" if str(path) in message else f"{path}: "
            print_diagnostic(f"error: {prefix}{message}")
            if as_json:
                record |= {"decision": None, "log10_lr": None}
                record |= {"error": message, "code": get_error_code(error)}
                print_result(record, as_json)
            statuses.append(EXIT_ERROR)
            continue
        record["decision"] = verdict.decision
        record["log10_lr"] = None if verdict.log10_lr is None else round(verdict.log10_lr, 4)
        record["reasons"] = verdict.reasons
        print_verdict(record, as_json)
        statuses.append(EXIT_STATUS_BY_DECISION[verdict.decision])
    return statuses


def _read_probe(path: Path) -> Signature:
    from edge.formats import parse_signature_file

    result = parse_signature_file(path)
    if result.signature.t_ms is None or not result.signature.has_pressure:
        for note in result.notes:  # A note may name the misspelt column that is the cause.
            print_diagnostic(f"note: {path}: {note}")
    return result.signature
