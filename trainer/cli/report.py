"""`padsign report`: writes a report for a forensic examiner."""

from pathlib import Path

import click

from edge.cli.base import PATH_TYPE, force_option, json_option
from edge.cli.output import print_result
from edge.common.files import is_existing_path
from edge.errors import AcquisitionError, InvalidArgumentError
from trainer.cli.errors import UnusableReportProbeError
from trainer.cli.options import METHOD_CHOICE, workspace_option


@click.command("report")
@click.argument("user_name", metavar="[USER]", required=False)
@click.argument("probe_path", metavar="[FILE]", type=PATH_TYPE, required=False)
@click.option(
    "--entry",
    "entry_id",
    metavar="TERMINAL:NUMBER",
    help="Report on this collected audit entry instead of USER and FILE.",
)
@click.option(
    "-o",
    "--output",
    "output_path",
    type=PATH_TYPE,
    required=True,
    metavar="HTML",
    help="The file to write.",
)
@click.option("--case", "case_id", help="Your identifier for the case, printed in the report.")
@click.option(
    "--method", type=METHOD_CHOICE, help="Use this method instead of the fleet's or the entry's."
)
@force_option
@workspace_option
@json_option
def write_report(
    user_name: str | None,
    probe_path: Path | None,
    entry_id: str | None,
    output_path: Path,
    case_id: str | None,
    method: str | None,
    force: bool,
    workspace_directory: Path,
    as_json: bool,
) -> None:
    """Write a printable report on whether FILE is USER's signature, for a forensic examiner.

    With --entry, the report reproduces the terminal's original comparison, or states why it
    cannot.

    The report shows USER's reference signatures, so the file is readable only by its owner.
    Exit status: 0 if it is written, whatever its finding; 3 if FILE holds no usable signature;
    2 for any other error.

    \b
      padsign report c-1042 disputed.csv -o disputed.html
      padsign report --entry counter-1:42 -o disputed.html --case 2027/114
    """
    from copy import replace
    from datetime import UTC, datetime

    from trainer.report.case import load_case_from_audit_entry, load_case_from_file
    from trainer.report.output_file import ReportFile
    from trainer.report.page import create_report
    from trainer.workspace.database import Workspace

    if (entry_id and user_name) or not (entry_id or probe_path):
        raise click.UsageError("give USER FILE, or --entry TERMINAL:NUMBER")
    _check_output_name(output_path)
    try:
        with Workspace(workspace_directory) as workspace, workspace.open_transaction(writing=False):
            settings = workspace.get_settings()
            if probe_path:
                case = load_case_from_file(workspace, user_name or "", probe_path)
            else:
                case = load_case_from_audit_entry(workspace, entry_id or "")
        report_file = ReportFile(output_path, case, case_id, probe_path, force=force)
        metadata = {"Case": case_id} if case_id else {}
        metadata |= case.metadata
        metadata["Report written"] = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
        report = create_report(replace(case, metadata=metadata), settings, method)
    except AcquisitionError as error:
        origin = str(probe_path) if probe_path else f"audit entry {entry_id}"
        raise UnusableReportProbeError(origin=origin, error=error) from None
    report_file.write(report.html)

    record = {
        "user": case.user,
        "file": case.origin,
        "sha256": case.sha256,
        "report": str(output_path),
        "log10_lr": None if report.log10_lr is None else round(report.log10_lr, 4),
        "method": report.method,
        "copy_of": report.copy_of,
        "no_finding_reason": case.no_finding_reason,
    }
    if case.no_finding_reason:
        text = (
            f"wrote {output_path} with no finding, because the decision cannot be reproduced: "
            f"{case.no_finding_reason}. It shows the signature, so keep it private"
        )
    else:
        text = (
            f"wrote {output_path}; it shows {case.user}'s reference signatures, so keep it private"
        )
    print_result(record, as_json, text)


def _check_output_name(path: Path) -> None:
    """Prevent a mistyped -o from overwriting evidence. A new name may have no extension."""
    has_html_extension = path.suffix.lower() in (".html", ".htm")
    if not has_html_extension and (path.suffix or is_existing_path(path)):
        raise InvalidArgumentError(
            f"{path}: the report is an HTML page", "give -o a name ending in .html"
        )
