"""Commands on signature files, which need no workspace: inspect, convert."""

from pathlib import Path

import click

from edge.cli.base import PATH_TYPE, force_option, json_option
from edge.cli.output import print_result
from edge.errors import FormatError, InvalidArgumentError
from edge.plain_text import Lines

_OUTPUT_FORMAT_NAMES = ("csv", "inkml", "iso", "svg", "png")


@click.command("inspect")
@click.argument("path", metavar="FILE", type=PATH_TYPE)
@json_option
def inspect_file(path: Path, as_json: bool) -> None:
    """Show what padsign reads from a signature file, and what it ignores.

    FILE may be CSV or TSV, InkML, ISO/IEC 19794-7, a Topaz SigString, signature_pad JSON, or a
    file of SVC2004, SUSIG or SigComp. The format is detected from the content.

    \b
      padsign inspect slip.csv
      padsign inspect slip.sig --json
    """
    from edge.formats import parse_signature_file

    parse_result = parse_signature_file(path)
    record = parse_result.to_dict()
    timing = "none, so it cannot be enrolled or verified"
    if record["has_time"]:
        timing = f"{record['duration_s']} s"
    size = "unknown"
    if record["width_mm"] is not None:
        size = f"{record['width_mm']} x {record['height_mm']} mm"
    text = Lines(
        f"format:   {parse_result.format}",
        f"ink:      {record['points']} points in {record['strokes']} stroke(s)",
        f"timing:   {timing}",
        f"pressure: {'measured' if record['has_pressure'] else 'none'}",
        f"size:     {size}",
        f"source:   {record['source'] or 'unknown'}",
        *(f"note:     {note}" for note in parse_result.notes),
    )
    print_result(record, as_json, text)


@click.command("convert")
@click.argument("input_path", metavar="IN", type=PATH_TYPE)
@click.argument("output_path", metavar="OUT", type=PATH_TYPE)
@click.option(
    "--to",
    "format_name",
    type=click.Choice(_OUTPUT_FORMAT_NAMES, case_sensitive=False),
    help="The output format.  [default: from the extension of OUT]",
)
@click.option("--flip-y", is_flag=True, help="Invert the y axis, for a file that is upside down.")
@force_option
@json_option
def convert_file(
    input_path: Path,
    output_path: Path,
    format_name: str | None,
    flip_y: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Convert a signature file to CSV, InkML or ISO/IEC 19794-7, or to an SVG or PNG image.

    It adds no timing, pressure or size that IN lacks, and reports what OUT omits.

    \b
      padsign convert slip.json slip.iso
      padsign convert slip.sig slip.png
      padsign convert slip.iso upright.txt --to csv --flip-y
    """
    from copy import replace

    from edge.common.output_files import OutputFile, has_content
    from edge.formats import parse_signature_file
    from edge.formats.writing import get_format_by_suffix, render_verified_signature

    if str(output_path) == "-":
        raise InvalidArgumentError("convert does not write to standard output", "name a file")
    format_name = format_name or get_format_by_suffix(output_path)
    if format_name is None:
        extensions = ", ".join(f".{name}" for name in _OUTPUT_FORMAT_NAMES)
        raise InvalidArgumentError(
            f"{output_path}: the output format is unknown",
            f"use one of the extensions {extensions}, or give --to",
        )
    parse_result = parse_signature_file(input_path)
    signature = parse_result.signature
    if flip_y:
        signature = replace(signature, xy=signature.xy * [1, -1])
    try:
        content, loss_notes = render_verified_signature(signature, format_name)
    except FormatError as error:
        raise FormatError(
            f"cannot write {input_path} as {format_name}: {error}", "choose another format"
        ) from None
    output_file = OutputFile(
        output_path,
        input_paths=[input_path],
        is_own_output=lambda path: has_content(path, content),
        force=force,
    )
    output_file.write(content)

    notes = [*parse_result.notes, *loss_notes]
    record = {
        "file": str(output_path),
        "format": format_name,
        "from": parse_result.format,
        "notes": notes,
    }
    summary = (
        f"{output_path}: {format_name}, "
        f"{signature.point_count} points in {signature.stroke_count} stroke(s)"
    )
    print_result(record, as_json, Lines(summary, *(f"note: {note}" for note in notes)))
