import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import FormatError
from edge.formats.limits import MAX_POINTS
from tests.helpers.formats import parse_content

CLEAN_CSV = "x,y,t_ms,pressure\n1.5,20,0,300\n2.5,21,10,310\n3,22,20,0\n1204.25,23,30,290\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN_CSV,
        CLEAN_CSV.upper(),
        CLEAN_CSV.replace("\n", "\r\n\r\n"),
        CLEAN_CSV.replace("\n", "\r").strip(),
        CLEAN_CSV.replace(",", "\t"),
        CLEAN_CSV.replace(",", "  "),
        CLEAN_CSV.replace(",", ";").replace(".", ","),
        CLEAN_CSV.replace(",", ";").replace(".", ",").replace("1204", "1.204"),
        CLEAN_CSV.replace("1204.25", '"1,204.25"'),
        CLEAN_CSV.replace("t_ms", "Time (ms)"),
        CLEAN_CSV.replace("\n", ",\n"),
        "Signature of Ada,,,\n,,,\n" + CLEAN_CSV + "# exported today\n",
        CLEAN_CSV.encode("utf-8-sig"),
        CLEAN_CSV.encode("utf-16"),
        CLEAN_CSV.replace("x,y,t_ms", "Pos X [px],posY,timestampMs"),
        CLEAN_CSV.replace("t_ms,pressure", "Time,Force\n[px],[px],[ms],[N]").replace(
            "x,y,T", "X,Y,T"
        ),
        "x,y,t,p\n1.5,20,0 ms,300\n2.5,21,10 ms,310\n3,22,20 ms,0\n1204.25,23,30 ms,290\n",
        CLEAN_CSV.replace("pressure\n", "pressure\n-,-,-,-\n").replace("1.5", "\uff11\uff0e\uff15"),
        "colour," + CLEAN_CSV.strip().replace("\n", "\n#1a2b3c,"),
        "sep=;\n" + CLEAN_CSV.replace(",", ";"),
        CLEAN_CSV.replace("pressure", "presi\u00f3n").encode("cp1252"),
        CLEAN_CSV.replace("pressure", "presi\u00f3n"),
        "# x, y in pixels\n" + CLEAN_CSV + "# 4 rows, by hand\nEnd of export\n",
        "# " + CLEAN_CSV.replace(",", " "),
        "BMW dealership [Ada]\n" + CLEAN_CSV,
        "idx,x,y,t_ms,p\n0,1.5,20,0,300\n1,2.5,21,10,310\n2,3,22,20,0\n3,1204.25,23,30,290\n",
        "x;y;t_ms;p;pen_up\n1,5;20;0;300;FALSE\n2,5;21;10;310;FALSE\n3;22;20;5;TRUE\n"
        "1 204,25;23;30;290;FALSE\n",
        "x,y,t_ms,p,stroke\n1.5,20,0,300,4\n2.5,21,10,310,4\n3,22,20,0,\n1204.25,23,30,290,5\n",
        "Y,azimuth,X,t_s,Down,pressure\n20,9,1.5,0,TRUE,300\n21,9,2.5,0.01,TRUE,310\n"
        "22,9,3,0.02,FALSE,7\n23,9,1204.25,0.03,TRUE,290",
    ],
)
def test_csv_variant_gives_same_signature(text):
    signature = parse_content(text)

    assert signature.xy.tolist() == [[1.5, 20], [2.5, 21], [1204.25, 23]]
    assert signature.stroke.tolist() == [0, 0, 1]
    assert signature.t_ms.tolist() == [0, 10, 30]
    assert signature.pressure.tolist() == [300, 310, 290]
    assert not signature.in_mm


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("1,2,3\n4,5,6\n", "header"),
        (CLEAN_CSV[:-8], "line 5.*cut off"),
        (CLEAN_CSV.replace("21", "abc"), "line 3: y is 'abc'"),
        (CLEAN_CSV.replace("21", "NaN"), "line 3: y is 'NaN'"),
        (CLEAN_CSV.replace("21", "1e999"), "line 3"),
        (CLEAN_CSV.replace("21", ""), "line 3"),
        (CLEAN_CSV.replace(".", ","), "line 2 has 5 values"),
        ("x;y;t_ms\n999;1;0\n1.234;2;10\n", "'1.234' could be a decimal or a number in thousands"),
        (CLEAN_CSV.replace("2.5", "#N/A"), "line 3: x is '#N/A'"),
        (CLEAN_CSV.replace("1.5,20", "n/a,n/a"), "line 2: x is 'n/a'"),
        (CLEAN_CSV.replace("310", ""), "line 3: pressure is ''"),
        ("x_mm,y_mm\n1 cm,2 cm\n", "line 2: x is '1 cm'"),
        ("x,y,down\n1,2,WAHR\n", "line 2: down is 'WAHR'"),
        ("x,y,X\n1,2,3\n", "two columns"),
        ("x,y\n" + "1,2\n" * (MAX_POINTS + 1), "more than 50,000 rows"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_csv_is_rejected_with_file_name_and_cause(text, cause):
    with pytest.raises(FormatError, match=f"a.csv: .*{cause}"):
        parse_content(text, "a.csv")


@pytest.mark.parametrize(
    ("column_name", "cells"),
    [
        ("t", "5000 5008 5016"),
        ("time", "1.5 1.508 1.516"),
        ("timestamp", "1700000000000000 1700000000008000 1700000000016000"),
        ("ts", "1700000000000000000 1700000000008000000 1700000000016000000"),
        ("Time (\u00b5s)", "0 8000 16000"),
        ("Time (\ufffds)", "0 8000 16000"),
        ("time in seconds", "0 0.008 0.016"),
        ("time", "2026-03-01T09:59:59.992Z 2026-03-01T10:00:00Z 2026-03-01T10:00:00.008Z"),
        ("time", "09:59:59.992 10:00:00.000 10:00:00.008"),
    ],
)
def test_time_is_converted_from_named_or_inferred_unit(column_name, cells):
    text = f"x,y,{column_name}\n" + "".join(f"1,2,{cell}\n" for cell in cells.split())
    assert np.diff(parse_content(text).t_ms) == pytest.approx([8, 8], abs=1e-3)


def test_constant_time_or_row_counter_gives_no_timing():
    for times in (["1.7E+12"] * 30, range(30)):
        assert parse_content("x,y,t\n" + "".join(f"1,2,{t}\n" for t in times)).t_ms is None


def test_steps_of_one_with_named_unit_are_timing():
    assert parse_content("x,y,t_ms\n" + "".join(f"1,2,{t}\n" for t in range(30))).t_ms is not None


def test_zero_pressure_within_numbered_stroke_is_not_pen_up():
    signature = parse_content("stroke,x,y,p\n1,0,0,5\n1,1,0,0\n1,2,0,6\n2,3,0,7\n")
    assert signature.stroke.tolist() == [0, 0, 1]


def test_wacom_export_with_mixed_time_units_is_repaired():
    signature = parse_content(
        "idx,SPLINE_X,SPLINE_Y,SENSOR_TIMESTAMP,SENSOR_PRESSURE\n"
        "0,1,1,1700000000000.000,0.2\n0,2,1,1700000000000.004,0\n"
        "1,3,1,1700000000300.000,0.3\n1,4,1,1700000000300.004,0.1\n"
    )
    assert signature.stroke.tolist() == [0, 0, 1, 1]
    assert signature.t_ms - 1.7e12 == pytest.approx([0, 4, 300, 304], abs=0.2)


@pytest.mark.parametrize(
    ("text", "expected_x"),
    [
        ("x;y\n12,345;8,150\n12,500;8,250\n", [12.345, 12.5]),
        ("x;y\n990;5\n1.020;6\n", [990, 1020]),
        ("x\ty\n990\t5\n1.020\t6\n", [990, 1020]),
        ('x,y\n999,5\n"1,234",6\n', [999, 1234]),
        ("x (cm),y (cm)\n1,1\n2.5,2\n", [10, 25]),
        ("x,x_mm,y,y_mm\n100,1,100,1\n200,2,200,2\n", [1, 2]),
    ],
)
def test_ambiguous_number_is_resolved_from_other_cells(text, expected_x):
    assert parse_content(text).xy[:, 0].tolist() == expected_x


def test_unmarked_pen_up_is_detected_but_clock_glitch_is_not():
    n = np.arange(60)
    x = n + 9 * (n >= 20)
    t_ms = 10 * n + 70 * (n >= 20) + 500 * (n >= 40)
    text = "x,y,t_ms\n" + "".join(f"{a},0,{t}\n" for a, t in zip(x, t_ms, strict=True))
    assert parse_content(text).stroke.tolist() == [0] * 20 + [1] * 40


def test_constant_pressure_is_dropped_and_keeps_all_points():
    for level in (0, 0.5):
        signature = parse_content(f"x,y,pressure\n1,1,{level}\n2,2,{level}\n")
        assert (signature.point_count, signature.has_pressure) == (2, False)


def test_inspect_lists_used_and_ignored_columns(empty_deployment):
    path = empty_deployment.directory / "a.csv"
    path.write_text("Tilt;Force;Y;X;Time (ms)\n9;5;8,5;3,0;0\n9;6;9,0;4,0;16\n", "utf-8-sig")

    (record,) = empty_deployment.run_trainer("inspect", path, "--json").records
    assert record["first"] == {"x": 3, "y": 8.5, "t": 0, "pressure": 5}
    stdout = empty_deployment.run_trainer("inspect", path).stdout
    assert "used: Force as pressure, Y, X, Time (ms) as time\n" in stdout
    assert "ignored: Tilt\n" in stdout


def test_no_break_space_in_source_is_read_as_space():
    assert parse_content("x,y,source\n1,2,Pad\u00a05\n").source == "Pad 5"


@given(
    st.sampled_from(["", "x,y,t\n", "x;y;down;stroke\n", "1\n", "X, Y, TStamp\n"]),
    st.text('0123456789,;. -e"\n\r\0x', max_size=40),
    st.sampled_from(["a.csv", "a.hwr"]),
)
def test_arbitrary_text_gives_finite_points_or_format_error(prefix, body, file_name):
    try:
        signature = parse_content(prefix + body, file_name)
    except FormatError:
        return
    assert np.isfinite(signature.xy).all()
    assert signature.to_summary("any")["points"] == len(signature.stroke)
