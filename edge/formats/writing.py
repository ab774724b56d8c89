"""Selection of an output format, and verification of what its writer produces."""

from pathlib import Path

from edge.common.files import write_file_atomically
from edge.formats.detection import parse_any_format
from edge.formats.errors import LossyConversionError
from edge.formats.image import render_png, render_svg
from edge.formats.inkml.writer import render_inkml
from edge.formats.iso import render_iso_record
from edge.formats.tabular.writer import render_csv
from edge.signature import Signature

_FORMAT_BY_SUFFIX = {
    ".csv": "csv",
    ".inkml": "inkml",
    ".ink": "inkml",
    ".xml": "inkml",
    ".iso": "iso",
    ".sdi": "iso",
    ".sign": "iso",
    ".svg": "svg",
    ".png": "png",
}
_BINARY_RENDERERS = {"iso": render_iso_record, "png": render_png}
_TEXT_RENDERERS = {"csv": render_csv, "inkml": render_inkml, "svg": render_svg}


def get_format_by_suffix(path: Path) -> str | None:
    return _FORMAT_BY_SUFFIX.get(path.suffix.lower())


def render_signature(signature: Signature, format_name: str) -> bytes:
    if format_name in _BINARY_RENDERERS:
        return _BINARY_RENDERERS[format_name](signature)
    return _TEXT_RENDERERS[format_name](signature).encode()


def render_for_path(signature: Signature, path: Path) -> bytes:
    """Render the format that the suffix of `path` selects. The default is CSV."""
    return render_signature(signature, get_format_by_suffix(path) or "csv")


def write_signature(path: Path, signature: Signature) -> None:
    """Replace `path` unconditionally. For a path that a user supplies, use `OutputFile`."""
    write_file_atomically(path, render_for_path(signature, path))


def render_verified_signature(signature: Signature, format_name: str) -> tuple[bytes, list[str]]:
    """Return the rendered file, and notes on what it omits or approximates.

    The output is parsed again. LossyConversionError is raised if it lost a point, a stroke, the
    timing, the pressure or the size.
    """
    data = render_signature(signature, format_name)
    if format_name in ("svg", "png"):
        return data, ["an image contains only the ink, and cannot be verified"]
    parsed_signature = parse_any_format(data, "").signature
    expected = _get_preserved_properties(signature)
    actual = _get_preserved_properties(parsed_signature)
    lost_names = [name for name in expected if actual[name] != expected[name]]
    if lost_names and signature.point_count:
        raise LossyConversionError(f"it would not keep the signature's {' and '.join(lost_names)}")
    notes = []
    if format_name == "iso":
        notes.append("ISO stores 16-bit integers, so values may be shifted and rounded")
        if signature.has_pressure or not signature.in_mm:
            notes.append("values in a device's own units may be scaled by a power of ten")
    if signature.source and not parsed_signature.source:
        notes.append("left out: the pad's model, without which pressure levels are not compared")
    return data, notes


def _get_preserved_properties(signature: Signature) -> dict[str, object]:
    return {
        "points": signature.point_count,
        "strokes": signature.stroke_count,
        "timing": signature.t_ms is not None,
        "pressure": signature.has_pressure,
        "size": signature.in_mm,
    }
