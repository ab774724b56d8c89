"""Writer for a signature as CSV."""

import csv
import io
import re

import numpy as np

from edge.formats.tabular.numbers import format_numbers
from edge.formats.text import sanitise_text
from edge.signature import Signature


def render_csv(signature: Signature) -> str:
    point_count = signature.point_count
    unit_suffix = "_mm" if signature.in_mm else ""
    channels = {
        "stroke": signature.stroke.astype(np.float64),
        f"x{unit_suffix}": signature.xy[:, 0],
        f"y{unit_suffix}": signature.xy[:, 1],
        "t_ms": signature.t_ms,
        "pressure": signature.pressure if signature.has_pressure else None,
    }
    columns = {
        name: format_numbers(values) for name, values in channels.items() if values is not None
    }
    if any(float(cell) <= 0 for cell in columns.get("pressure", ())):
        columns["down"] = ["1"] * point_count  # otherwise such rows are read as hover samples
    # Without this column, truncation between two rows cannot be detected.
    columns["points"] = [str(point_count)] * point_count
    if signature.source and point_count:
        # The device supplies its name, and a spreadsheet evaluates a cell that starts with these.
        source = re.sub(r"^[-=+@\s]+", "", sanitise_text(signature.source))
        columns["source"] = [source] + [""] * (point_count - 1)
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
    return buffer.getvalue()
