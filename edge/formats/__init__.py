"""Readers and writers of signature files. docs/files.md describes each format."""

import logging
from pathlib import Path

from edge.common.files import read_bounded_file
from edge.errors import FormatError
from edge.formats.detection import parse_any_format
from edge.formats.errors import add_file_name
from edge.formats.limits import MAX_FILE_BYTES
from edge.formats.result import ParseResult
from edge.formats.writing import write_signature
from edge.signature import Signature

__all__ = [
    "MAX_FILE_BYTES",
    "ParseResult",
    "parse_signature",
    "parse_signature_file",
    "read_signature",
    "write_signature",
]

logger = logging.getLogger(__name__)


def parse_signature(data: bytes, name: str) -> ParseResult:
    """Parse `data` in any supported format. A FormatError's message starts with the file `name`."""
    try:
        result = parse_any_format(data, name)
    except FormatError as error:
        logger.debug("signature file rejected: %s", error.code)
        raise add_file_name(error, name) from None
    logger.debug("signature file parsed as %s", result.format)
    return result


def parse_signature_file(path: Path) -> ParseResult:
    return parse_signature(read_bounded_file(path, MAX_FILE_BYTES), str(path))


def read_signature(path: str | Path) -> Signature:
    return parse_signature_file(Path(path)).signature
