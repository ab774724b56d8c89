"""Rendering of a signature as an SVG or PNG image."""

import io

import numpy as np

from edge.signature import Float64Array, Signature

_LONGEST_SIDE_PX = 800
_MARGIN_PX = 16
_LINE_WIDTH_PX = 3
_INK_COLOUR = "#14213d"
_OVERSAMPLING_FACTOR = 3  # Pillow draws lines without antialiasing


def render_svg(signature: Signature) -> str:
    """Return an <svg> for a file or for inline use. It contains no text from `signature`."""
    strokes, (width, height) = _scale_to_pixels(signature)
    paths = "".join(map(_render_svg_path, strokes))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" aria-label="Signature">\n'
        f'<rect width="{width}" height="{height}" fill="#fff"/>\n'
        f'<g fill="none" stroke="{_INK_COLOUR}" stroke-width="{_LINE_WIDTH_PX}" '
        f'stroke-linecap="round" stroke-linejoin="round">\n{paths}</g>\n</svg>\n'
    )


def _render_svg_path(stroke: Float64Array) -> str:
    coordinates = " ".join(f"{x:.1f},{y:.1f}" for x, y in stroke.tolist())
    # The zero-length segment `h0` makes a single point visible as a round cap.
    return f'<path d="M{coordinates}h0"/>\n'


def render_png(signature: Signature) -> bytes:
    from PIL import Image, ImageDraw

    strokes, (width, height) = _scale_to_pixels(signature)
    image = Image.new("RGB", (width * _OVERSAMPLING_FACTOR, height * _OVERSAMPLING_FACTOR), "white")
    canvas = ImageDraw.Draw(image)
    line_width = _LINE_WIDTH_PX * _OVERSAMPLING_FACTOR
    radius = line_width // 2
    for stroke in strokes:
        points = [(x, y) for x, y in (stroke * _OVERSAMPLING_FACTOR).tolist()]
        canvas.line(points, _INK_COLOUR, line_width)
        for x, y in points:
            canvas.ellipse((x - radius, y - radius, x + radius, y + radius), _INK_COLOUR)
    buffer = io.BytesIO()
    image.reduce(_OVERSAMPLING_FACTOR).save(buffer, "PNG")
    return buffer.getvalue()


def _scale_to_pixels(signature: Signature) -> tuple[list[Float64Array], tuple[int, int]]:
    """Return the pixel coordinates of each stroke, and the image's (width, height)."""
    if not signature.point_count:
        return [], (2 * _MARGIN_PX, 2 * _MARGIN_PX)
    xy = signature.xy - signature.xy.min(axis=0)
    xy = xy / (xy.max() or 1.0) * _LONGEST_SIDE_PX + _MARGIN_PX
    width, height = (round(extent) + _MARGIN_PX for extent in xy.max(axis=0).tolist())
    stroke_starts = np.flatnonzero(np.diff(signature.stroke)) + 1
    return np.split(xy, stroke_starts), (width, height)
