import io
from copy import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge.formats import parse_signature, read_signature, write_signature
from edge.formats.writing import render_signature
from edge.signature import Signature, compute_stroke_indices

LINE_AND_DOT = Signature(
    np.array([[0.0, 0], [100, 0], [50, 40]]), np.array([0, 0, 1]), None, None, source="<script>"
)


@st.composite
def generate_signatures(draw):
    """Up to 600 units wide and 60 s long, with single-point strokes and zero pressures."""
    coordinate = st.integers(-300_000, 300_000)
    step_ms = st.integers(1, 1500)
    row = st.tuples(coordinate, coordinate, step_ms, st.integers(0, 4000), st.booleans())
    rows = np.array(draw(st.lists(row, min_size=1, max_size=40)))
    signature = Signature(
        xy=rows[:, :2] / 1000 + draw(st.sampled_from([0, 5000])),
        stroke=compute_stroke_indices(rows[:, 4] == 1),
        t_ms=np.cumsum(rows[:, 2]) + draw(st.sampled_from([0.0, 1.7e12 + 0.25])),
        pressure=rows[:, 3] / draw(st.sampled_from([1, 1000])),
        in_mm=draw(st.booleans()),
        source=draw(st.sampled_from([None, 'Pad "5" <wide>; 1,5 & \u00e9'])),
    )
    has_pressure = signature.has_pressure and draw(st.booleans())
    return signature if has_pressure else replace(signature, pressure=None)


@pytest.fixture
def two_paths(empty_deployment, subject):
    signatures = [subject.generate_genuine(0), subject.generate_genuine(1)]
    return empty_deployment.write_signatures("probe", signatures)


def round_trip_signature(signature, format_name):
    parsed = parse_signature(render_signature(signature, format_name), "a").signature
    assert parsed.stroke.tolist() == signature.stroke.tolist()
    assert parsed.in_mm == signature.in_mm
    assert (parsed.pressure is None) == (signature.pressure is None)
    assert (parsed.t_ms is None) == (signature.t_ms is None)
    return parsed


@pytest.mark.parametrize("format_name", ["csv", "inkml"])
@given(generate_signatures(), st.booleans())
def test_text_format_round_trip_keeps_all_channels(format_name, signature, has_timing):
    original = signature if has_timing else replace(signature, t_ms=None)
    parsed = round_trip_signature(original, format_name)

    assert parsed.source == original.source
    for name in ("xy", "t_ms", "pressure"):
        expected = getattr(original, name)
        if expected is not None:
            np.testing.assert_allclose(getattr(parsed, name), expected, rtol=0, atol=1e-6)


@given(generate_signatures())
def test_iso_round_trip_keeps_size_shape_and_relative_times(original):
    parsed = round_trip_signature(original, "iso")

    assert parsed.t_ms.tolist() == (original.t_ms - original.t_ms[0]).tolist()
    before = original.xy - original.xy.min(axis=0)
    after = parsed.xy - parsed.xy.min(axis=0)
    if original.in_mm:
        np.testing.assert_allclose(after, before, rtol=0, atol=0.016)
    elif before.any():
        np.testing.assert_allclose(after / after.max(), before / before.max(), rtol=0, atol=4e-4)
    if original.pressure is not None:
        np.testing.assert_allclose(
            parsed.pressure / parsed.pressure.max(), original.pressure / original.pressure.max()
        )


def test_png_shows_strokes_upright_without_pen_ups():
    image = Image.open(io.BytesIO(render_signature(LINE_AND_DOT, "png"))).convert("L")

    assert image.size == (832, 352)
    assert image.getpixel((200, 16)) < 64  # on the line
    assert image.getpixel((416, 336)) < 128  # on the dot
    assert image.getpixel((616, 176)) == 255  # between them


def test_svg_has_one_path_per_stroke():
    paths = ElementTree.fromstring(render_signature(LINE_AND_DOT, "svg")).findall(".//{*}path")
    assert [path.get("d") for path in paths] == ["M16.0,16.0 816.0,16.0h0", "M416.0,336.0h0"]


def test_converted_probes_get_same_decisions(deployment, subject):
    csv_paths = deployment.write_signatures(
        "probe", [subject.generate_genuine(5), subject.generate_forgery(0)]
    )
    for suffix in (".inkml", ".iso"):
        for path in csv_paths:
            deployment.run_trainer("convert", path, path.with_suffix(suffix))

    genuine_scores = {}
    for suffix in (".csv", ".inkml", ".iso"):
        paths = [path.with_suffix(suffix) for path in csv_paths]
        records = deployment.run_trainer("verify", "ada-lovelace", *paths, "--json").records
        assert [record["decision"] for record in records] == ["accept", "reject"]
        genuine_scores[suffix] = records[0]["log10_lr"]
    assert genuine_scores[".inkml"] == genuine_scores[".csv"]


def test_convert_never_replaces_its_input(empty_deployment, two_paths):
    input_path, _ = two_paths
    original_data = input_path.read_bytes()
    hard_link = input_path.with_name("link.csv")
    hard_link.hardlink_to(input_path)

    for output_path in (input_path, hard_link):
        result = empty_deployment.run_trainer(
            "convert", input_path, output_path, "--force", "--flip-y", status=2
        )
        assert "is an input" in result.stderr
    assert input_path.read_bytes() == original_data


def test_convert_replaces_different_file_only_with_force(empty_deployment, two_paths):
    input_path, output_path = two_paths
    original_data = output_path.read_bytes()

    assert "--force" in empty_deployment.run_trainer("convert", *two_paths, status=2).stderr
    assert output_path.read_bytes() == original_data

    empty_deployment.run_trainer("convert", *two_paths, "--force", "--flip-y")
    empty_deployment.run_trainer("convert", *two_paths, "--flip-y")  # the content is the same
    expected_xy = read_signature(input_path).xy * [1, -1]
    assert read_signature(output_path).xy.tolist() == expected_xy.tolist()


def test_convert_without_known_suffix_requires_format_option(empty_deployment, two_paths):
    input_path, _ = two_paths
    result = empty_deployment.run_trainer(
        "convert", input_path, input_path.with_name("b"), status=2
    )
    assert "--to" in result.stderr


@pytest.mark.parametrize(
    ("modify", "cause"),
    [
        (lambda signature: replace(signature, t_ms=None), "needs timing"),
        (lambda signature: replace(signature, t_ms=signature.t_ms * 100), "65.5 s"),
        (lambda signature: replace(signature, xy=signature.xy * 1e5), "size"),
        (
            lambda signature: replace(signature, pressure=1 + signature.pressure / 1e6),
            "not keep the signature's pressure",
        ),
    ],
)
def test_convert_rejects_signature_that_iso_cannot_store(empty_deployment, subject, modify, cause):
    input_path = empty_deployment.directory / "a.inkml"
    output_path = input_path.with_suffix(".iso")
    write_signature(input_path, modify(subject.generate_genuine(0)))

    result = empty_deployment.run_trainer("convert", input_path, output_path, status=2)
    assert cause in result.stderr
    assert not output_path.exists()


def test_convert_lists_omitted_data(empty_deployment):
    input_path = empty_deployment.directory / "a.csv"
    input_path.write_text("x,y,t_ms,tilt,source\n1,2,0,9,Pad\n3,4,9,9,")
    output_path = input_path.with_suffix(".iso")

    (record,) = empty_deployment.run_trainer("convert", input_path, output_path, "--json").records
    assert "columns ignored: tilt" in record["notes"]
    assert "the pad's model" in record["notes"][-1]
