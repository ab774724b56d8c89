"""The files that `evaluate` writes. It replaces only the same output of an earlier evaluation."""

import re
from pathlib import Path

from edge.common.output_files import OutputFile, check_distinct_outputs, read_prefix

_PREFIX_BYTES = 1024
_SCORES_PREFIX = re.compile(rb"user,file,kind,log10_lr,decision(,method)?\n")
_PAGE_PREFIX = re.compile(rb"<!doctype html>\n(<[^>]*>\n)*<title>padsign evaluation: ")


def check_output_files(
    scores_path: Path | None, page_path: Path | None
) -> tuple[OutputFile | None, OutputFile | None]:
    check_distinct_outputs(scores_path, page_path)
    return (
        _check_output_file(scores_path, _SCORES_PREFIX, "scores"),
        _check_output_file(page_path, _PAGE_PREFIX, "page"),
    )


def _check_output_file(
    path: Path | None, expected_prefix: re.Pattern[bytes], description: str
) -> OutputFile | None:
    def is_own_output(existing_path: Path) -> bool:
        return bool(expected_prefix.match(read_prefix(existing_path, _PREFIX_BYTES)))

    if path is None:
        return None
    return OutputFile(
        path,
        is_own_output=is_own_output,
        exists_cause=f"exists and is not the {description} of an evaluation",
        exists_remedy="choose another name",
    )
