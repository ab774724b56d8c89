"""signature_pad JSON, including the irregular data that browsers produce."""

import json

import numpy as np
import pytest

from edge.errors import FormatError
from edge.formats import read_signature
from tests.helpers.formats import parse_content

USER = "ada-lovelace"


@pytest.fixture
def strokes(subject):
    """A genuine signature as a browser captures it: in pixels, with wall-clock times."""
    signature = subject.generate_genuine(7)
    strokes = [[] for _ in range(signature.stroke_count)]
    samples = zip(signature.xy.tolist(), signature.t_ms, signature.stroke, strict=True)
    for (x, y), t_ms, stroke_index in samples:
        strokes[stroke_index].append({"x": 4 * x, "y": 4 * y, "time": 1.7e12 + round(t_ms)})
    assert len(strokes) > 1
    return strokes


def serialise_strokes(strokes, **point_fields):
    groups = [
        {"penColor": "#000", "points": [point | point_fields for point in points]}
        for points in strokes
    ]
    return json.dumps(groups, indent=1)


def assert_same_samples(actual, expected):
    for name in ("xy", "stroke", "t_ms"):
        assert np.array_equal(getattr(actual, name), getattr(expected, name)), name


def verify_text(deployment, text, status=0):
    path = deployment.directory / "probe"
    path.write_text(text)
    return deployment.run_trainer("verify", USER, path, "--json", status=status).records[0]


def test_repeated_time_and_duplicate_point_barely_change_score(deployment, strokes):
    clean_score = verify_text(deployment, serialise_strokes(strokes))["log10_lr"]
    strokes[0][5]["time"] = strokes[0][4]["time"]
    repeated_time_text = serialise_strokes(strokes)
    strokes[1].insert(0, strokes[1][0])
    duplicate_point_text = serialise_strokes(strokes)

    before = parse_content(repeated_time_text)
    after = parse_content(duplicate_point_text)
    assert (after.point_count, after.stroke_count) == (before.point_count + 1, before.stroke_count)
    for text, tolerance in ((repeated_time_text, 0.05), (duplicate_point_text, 0.5)):
        assert verify_text(deployment, text)["log10_lr"] == pytest.approx(
            clean_score, abs=tolerance
        )


def test_mouse_pressure_is_ignored_and_zero_is_not_pen_up(deployment, strokes):
    clean_text = serialise_strokes(strokes)
    expected_record = verify_text(deployment, clean_text)
    strokes_ending_at_zero = [
        [point | {"pressure": 0 if point is points[-1] else 0.5} for point in points]
        for points in strokes
    ]

    for text in (
        serialise_strokes(strokes, pressure=0.5),
        serialise_strokes(strokes, pressure=0),
        serialise_strokes(strokes_ending_at_zero),
    ):
        assert_same_samples(parse_content(text), parse_content(clean_text))
        assert parse_content(text).pressure is None
        assert verify_text(deployment, text) == expected_record


def test_single_point_strokes_survive_conversion_and_scoring(deployment, strokes):
    last_point = strokes[-1][-1]
    dots = [
        [last_point | {"y": last_point["y"] - 4 * n, "time": last_point["time"] + 30 * n}]
        for n in (1, 2)
    ]
    input_path = deployment.directory / "dots.json"
    input_path.write_text(serialise_strokes(strokes + dots))

    for file_name in ("a.csv", "a.inkml", "a.iso"):
        output_path = deployment.directory / file_name
        deployment.run_trainer("convert", input_path, output_path)
        stroke_lengths = np.bincount(read_signature(output_path).stroke).tolist()
        assert stroke_lengths == [*map(len, strokes), 1, 1]
    records = deployment.run_trainer("verify", USER, input_path, output_path, "--json").records
    assert np.isfinite([record["log10_lr"] for record in records]).all()


@pytest.mark.parametrize(
    "serialise",
    [
        json.dumps,  # version 2, without colours
        lambda strokes: json.dumps([[*s, s[-3]] for s in strokes]),  # 2.2.1 to 2.3.2
        lambda strokes: json.dumps([{"color": "red", "points": s} for s in strokes]),
        lambda strokes: (
            serialise_strokes(strokes).upper().replace("\n", "\r\n\r\n").encode("utf-8-sig")
        ),
        lambda strokes: serialise_strokes(strokes).encode("utf-16"),
        lambda strokes: json.dumps(serialise_strokes(strokes)),
        lambda strokes: json.dumps({"name": "Ada", "signature": [*strokes, []]}),
        lambda strokes: json.dumps(
            [[{k: str(v).replace(".", ",") for k, v in p.items()} for p in s] for s in strokes]
        ),
        lambda strokes: json.dumps(
            [*strokes, {"compositeOperation": "destination-out", "points": strokes[0]}]
        ),
    ],
)
def test_json_variant_gives_same_samples(strokes, serialise):
    assert_same_samples(
        parse_content(serialise(strokes)), parse_content(serialise_strokes(strokes))
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[[{"x": 1, "y": 2}, {"x": null, "y": 2}]]', "point 2: x is 'null'"),
        ('[[{"x": 1, "y": NaN}]]', "point 1: y is 'nan'"),
        ('[[{"x": true, "y": 1}]]', "point 1: x is 'true'"),
        ('[[{"x": 1, "y": 2},\n]]', "line 1, column 19: not valid JSON"),
        ("[[[1, 2]]]", "list of strokes"),
        ("[" * 100_000, "deeper than the limit"),
        (json.dumps([[{"x": 1, "y": 2}] * 50_001]), "more than 50,000 points"),
    ],
    ids=range(7),
)
def test_invalid_json_is_rejected_with_cause(text, cause):
    with pytest.raises(FormatError, match=cause):
        parse_content(text)


def test_conversion_to_iso_adds_neither_pressure_nor_size(empty_deployment, strokes):
    input_path = empty_deployment.directory / "a.json"
    output_path = input_path.with_suffix(".iso")
    input_path.write_text(serialise_strokes(strokes))
    empty_deployment.run_trainer("convert", input_path, output_path)

    before = read_signature(input_path)
    after = read_signature(output_path)
    assert (after.pressure, after.in_mm) == (None, False)
    assert after.t_ms.tolist() == (before.t_ms - before.t_ms[0]).tolist()
    shapes = [(xy - xy[0]) / np.ptp(xy[:, 0]) for xy in (before.xy, after.xy)]
    assert shapes[1] == pytest.approx(shapes[0], abs=2e-4)


def test_file_without_timing_is_parsed_but_not_scored(deployment, strokes):
    untimed_text = json.dumps(
        [[{"x": point["x"], "y": point["y"]} for point in points] for points in strokes]
    )

    signature = parse_content(untimed_text)
    assert (signature.t_ms, signature.point_count) == (None, sum(map(len, strokes)))
    for text in (untimed_text, serialise_strokes(strokes, time=0)):
        record = verify_text(deployment, text, status=2)
        assert record["log10_lr"] is None
        assert "no timing" in record["error"]


@pytest.mark.parametrize(
    "text", ['[[{"x": 1, "y": 2, "time": 5}]]', "[]", b"0\r\n0\r\n".hex(), "<ink/>"]
)
def test_single_point_or_empty_file_gives_insufficient_ink(deployment, text):
    record = verify_text(deployment, text, status=3)
    assert "too little ink" in record["reasons"][0]

    paths = [deployment.directory / "probe"] * 3
    assert "too little ink" in deployment.run_trainer("enroll", "bob", *paths, status=2).stderr
