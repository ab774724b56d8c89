"""Draws signatures with matplotlib, and encodes figures for embedding in an HTML report."""

import base64
import io

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edge.signature import Float64Array, Int64Array

_MAX_POINTS = 3000  # per signature; more would add bytes but no visible detail


def draw_signature(
    axes: Axes, xy: Float64Array, stroke: Int64Array, colour: str, width: float
) -> None:
    """Draw each stroke as a line of `width` points, or as a dot if it has a single sample."""
    stride = len(xy) // _MAX_POINTS + 1
    stroke_starts = np.flatnonzero(np.diff(stroke[::stride])) + 1
    line_xy = np.insert(xy[::stride], stroke_starts, np.nan, axis=0)  # NaN breaks the line
    dot_xy = xy[np.bincount(stroke)[stroke] == 1]
    axes.plot(*line_xy.T, lw=width, color=colour)
    axes.plot(*dot_xy.T, ".", ms=2 * width, color=colour)


def to_svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "padsign"}):  # makes the output deterministic
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def to_data_uri(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
