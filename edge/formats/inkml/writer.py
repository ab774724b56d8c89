"""Writer for InkML."""

from itertools import pairwise

import numpy as np

from edge.formats.tabular.numbers import format_numbers
from edge.formats.text import sanitise_text
from edge.signature import Signature


def render_inkml(signature: Signature) -> str:
    from html import escape  # its entity table is slow to import

    length_attributes = ' units="mm"' if signature.in_mm else ""
    # (name, additional attributes, values)
    channels = [
        ("X", length_attributes, signature.xy[:, 0]),
        ("Y", length_attributes, signature.xy[:, 1]),
    ]
    if signature.t_ms is not None:
        channels.append(("T", ' units="ms" respectTo="#t0"', signature.t_ms))
    if signature.pressure is not None and signature.has_pressure:
        channels.append(("F", "", signature.pressure))
    device_model = sanitise_text(signature.source or "")
    model_attribute = f' model="{escape(device_model)}"' if device_model else ""

    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<ink xmlns="http://www.w3.org/2003/InkML">',
        "  <definitions>",
        '    <context xml:id="c">',
        f'      <inkSource xml:id="pad"{model_attribute}>',
        "        <traceFormat>",
    ]
    for name, attributes, _ in channels:
        lines.append(f'          <channel name="{name}" type="decimal"{attributes}/>')
    lines += ["        </traceFormat>", "      </inkSource>"]
    if signature.t_ms is not None:
        lines.append('      <timestamp xml:id="t0" time="0"/>')
    lines += ["    </context>", "  </definitions>"]

    columns = [format_numbers(values) for _, _, values in channels]
    points = [" ".join(row) for row in zip(*columns, strict=True)]
    stroke_bounds = np.searchsorted(signature.stroke, np.arange(signature.stroke_count + 1))
    for start, end in pairwise(stroke_bounds):
        lines.append(f'  <trace contextRef="#c">{", ".join(points[start:end])}</trace>')
    lines.append("</ink>\n")
    return "\n".join(lines)
