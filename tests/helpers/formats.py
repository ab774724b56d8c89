"""Helpers for the tests of signature file formats."""

from edge.formats import parse_signature


def parse_content(content, file_name="a"):
    """Return the signature in `content`, which is bytes or text."""
    data = content if isinstance(content, bytes) else content.encode()
    return parse_signature(data, file_name).signature
