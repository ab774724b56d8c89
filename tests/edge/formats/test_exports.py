"""One signature as other programs export it, and after users have edited the file."""

import json
from datetime import datetime, timedelta

import numpy as np
import pytest

from edge.errors import FormatError
from tests.helpers.formats import parse_content

ROWS = [
    (n // 30, round(20 + 9 * np.sin(n / 7), 2), n / 4, 10 * n + 200 * (n // 30), 0.25 + n % 3 / 4)
    for n in range(90)
]
HEADER = "stroke,x,y,time,pressure"


def render_table(header=HEADER, format_row=lambda *cells: cells, rows=ROWS, separator=","):
    lines = [header, *(separator.join(map(str, format_row(*row))) for row in rows)]
    return "".join(f"{line}\n" for line in lines)


def render_with_times(format_time):
    return render_table(format_row=lambda s, x, y, t, p: (s, x, y, format_time(t), p))


def render_with_clock(time_format):
    start = datetime(2026, 3, 4, 23, 59, 59, 500_000)
    return render_with_times(lambda t: (start + timedelta(milliseconds=t)).strftime(time_format))


def create_json_strokes(keys="x y time pressure"):
    strokes = [{"points": []} for _ in range(3)]
    for stroke_index, *values in ROWS:
        strokes[stroke_index]["points"].append(dict(zip(keys.split(), values, strict=True)))
    return strokes


def render_inkml_document(names="X Y T F", order=(0, 1, 2), separator=", ", decimal_mark="."):
    channels = "".join(f'<channel name="{name}"/>' for name in names.split())
    points = [" ".join(map(str, row[1:])).replace(".", decimal_mark) for row in ROWS]
    traces = "".join(
        f"<trace>{separator.join(points[30 * n : 30 * n + 30])}</trace>" for n in order
    )
    return f"<ink><traceFormat>{channels}</traceFormat>{traces}</ink>"


EQUIVALENT_EXPORTS = {
    "matlab": render_table("% stroke x y time pressure", separator=" "),
    "spaced units": render_table("stroke x [px] y [px] time (ms) pressure", separator=" "),
    "lines in one cell": "".join(f'"{line}"\r\n' for line in render_table().splitlines()),
    "padded": render_table().replace("\n", ";;\n") + ";;\n",
    "sql": render_table(HEADER + "\n---+---+---") + "(90 rows)\n",
    "footer": render_table() + "Exported on 4 March, page 1 of 1\n",
    "labelled totals": render_table() + "Total,20.5,11,640,0.5\n",
    "totals": render_table() + ",20.5,11,640,0.5\n",
    "merged cells": render_table(format_row=lambda s, *r: (s if r[2] == 500 * s else "", *r)),
    "stroke names": render_table(format_row=lambda s, *r: (f"s{s}", *r)),
    "german": render_table("Strich;X;Y;Zeit in ms;Druck", separator=";"),
    "percent": render_table(format_row=lambda *r: (*r[:4], f"{r[4]}%")),
    "true is -1": render_table(HEADER + ",down", lambda *r: (*r, -1)),
    "side button": render_table(HEADER + ",button", lambda *r: (*r, 0)),
    "newest first": render_table(rows=ROWS[::-1]),
    "sorted by x": render_table(rows=sorted(ROWS, key=lambda r: r[1])),
    "dt": render_table(
        "stroke,x,y,dt,p", lambda s, x, y, t, p: (s, x, y, 10 if t % 500 else 210, p)
    ),
    "german date": render_with_clock("%d.%m.%Y %H:%M:%S.%f"),
    "american date": render_with_clock("%m/%d/%Y %I:%M:%S.%f %p"),
    "midnight": render_with_clock("%H:%M:%S.%f"),
    "minutes": render_with_clock("%M:%S.%f"),
    "ticks": render_with_times(lambda t: 639082187990000000 + t * 10_000),
    "days": render_with_times(lambda t: 46085.45 + t / 864e5),
    "json keys": json.dumps(create_json_strokes("x y t force")),
    "json in a form": json.dumps({"tags": ["a"], "data": {"signature": create_json_strokes()}}),
    "json in a row": json.dumps([{"id": 1, "ink": json.dumps(create_json_strokes())}]),
    "json records": json.dumps(
        [dict(zip(HEADER.split(","), r, strict=True), points=90) for r in ROWS]
    ),
    "json title": "Ada's signature\n\n" + json.dumps(create_json_strokes()),
    "inkml title": "Ada's signature\n" + render_inkml_document(),
    "inkml names": render_inkml_document("X Y Time Pressure"),
    "inkml out of order": render_inkml_document(order=(2, 0, 1)),
    "inkml decimal commas": render_inkml_document(decimal_mark=","),
    "inkml semicolons": render_inkml_document(decimal_mark=",", separator=";"),
}


@pytest.mark.parametrize("name", EQUIVALENT_EXPORTS)
def test_equivalent_export_gives_same_signature(name):
    signature = parse_content(EQUIVALENT_EXPORTS[name])
    expected = np.array(ROWS)

    assert signature.stroke.tolist() == expected[:, 0].tolist()
    assert signature.xy.tolist() == expected[:, 1:3].tolist()
    assert signature.t_ms - signature.t_ms[0] == pytest.approx(expected[:, 3], abs=0.02)
    assert signature.pressure.tolist() == expected[:, 4].tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (render_table() + render_table(), "one signature per file"),
        (render_table(HEADER + ",signature_id", lambda *r: (*r, r[0])), "3 signatures"),
        (json.dumps([create_json_strokes(), create_json_strokes()]), "2 signatures"),
        (render_table("pen stroke x y time pressure", separator=" "), "6 words"),
        (render_table().replace(".", ","), "line 2 .* needs quotes"),
        (
            render_table(
                format_row=lambda *r: (*r[:3], r[3] // 20, 1), rows=sorted(ROWS, key=lambda r: r[1])
            ),
            "before it was sorted",
        ),
        ('[{"x": 1, "y": 2}, {"x": 1}]', "point 2: y"),
        ("t [x] [y]\n1\n", "not a signature file"),
    ],
    ids=range(8),
)
def test_ambiguous_export_is_rejected_with_cause(text, cause):
    with pytest.raises(FormatError, match=cause):
        parse_content(text)


def test_wrapping_clock_does_not_reorder_rows():
    wrapping = render_with_times(lambda t: t % 150)
    assert parse_content(wrapping).xy.tolist() == parse_content(render_table()).xy.tolist()


def test_clock_wrap_between_traces_does_not_reorder_strokes():
    traces = "<trace>1 1 65500, 2 1 65510</trace><trace>3 1 90, 4 1 100</trace>"
    channels = '<channel name="X"/><channel name="Y"/><channel name="T"/>'
    document = f"<ink><traceFormat>{channels}</traceFormat>{traces}</ink>"
    assert parse_content(document).xy[:, 0].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "format_time", [lambda t: 1772621999 + t // 1000, lambda t: 8 + t // 10 % 2]
)
def test_whole_seconds_or_intervals_give_no_timing(format_time):
    assert parse_content(render_with_times(format_time)).t_ms is None


def test_column_of_missing_values_gives_no_pressure():
    assert parse_content(render_table(format_row=lambda *r: (*r[:4], "NULL"))).pressure is None
