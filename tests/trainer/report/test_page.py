import base64
import hashlib
import re
from copy import replace

import numpy as np
import pytest

from edge.enrolment.templates import create_template_model
from edge.errors import CorruptModelError
from edge.features.preprocessing import preprocess_signature
from edge.features.replay_detection import compute_replay_descriptor
from edge.methods import METHODS
from edge.scoring.scorer import load_scorer
from edge.verification.calibration import load_default_calibration
from edge.verification.settings import FleetSettings
from edge.verification.verifier import verify_probe
from tests.trainer.report.helpers import (
    USER,
    create_circle_signature,
    get_element_text,
    parse_number,
    parse_table,
    to_plain_text,
)
from trainer.report.case import ForensicCase
from trainer.report.page import create_report
from trainer.synthetic import SyntheticSubject

DEFAULT_SETTINGS = FleetSettings()


def render_report(references, model, probe, settings=DEFAULT_SETTINGS):
    case = ForensicCase(USER, references, model, probe, "probe.csv", "0" * 64)
    return create_report(case, settings).html


def compute_rounded_log10_lr(model, probe, settings):
    return round(verify_probe(load_scorer(model), settings, USER, probe).verdict.log10_lr, 2)


def assert_score_matches_verifier(page_html, model, probe, settings=DEFAULT_SETTINGS):
    """The finding, the table's total and the sum of its terms must all equal the score."""
    expected_log10_lr = compute_rounded_log10_lr(model, probe, settings)
    *terms, total = (parse_number(cells[0]) for cells in parse_table(page_html, "terms").values())
    assert parse_number(get_element_text(page_html, "log10-lr")) == expected_log10_lr
    assert total == expected_log10_lr
    assert sum(terms) == pytest.approx(total, abs=1e-9)


@pytest.fixture(scope="module")
def forgery(subject):
    return subject.generate_forgery(1)


@pytest.fixture(scope="module")
def forgery_html(references, model, forgery):
    return render_report(references, model, forgery)


def test_forgery_has_verifier_score_and_supports_imitation(forgery_html, model, forgery):
    assert_score_matches_verifier(forgery_html, model, forgery)
    assert "support for H2, an imitation" in get_element_text(forgery_html, "finding")


def test_method_table_has_verifier_score_of_every_method(forgery_html, model, forgery):
    table = parse_table(forgery_html, "methods")

    printed_scores = {name: parse_number(cells[1]) for name, cells in table.items()}

    assert printed_scores == {
        name: compute_rounded_log10_lr(model, forgery, FleetSettings(name)) for name in METHODS
    }


def test_forgery_has_deviation_interval(forgery_html):
    assert "A" in parse_table(forgery_html, "intervals")


def test_record_has_model_digest(forgery_html, model):
    expected_digest = hashlib.sha256(model).hexdigest()

    assert parse_table(forgery_html, "record")["SHA-256, model"] == [expected_digest]


def test_same_inputs_give_same_page(forgery_html, references, model, forgery):
    assert render_report(references, model, forgery) == forgery_html


def test_page_embeds_every_image_and_loads_no_resource(forgery_html):
    urls = re.findall(r'(?:src|href)="([^"]*)"', forgery_html)

    assert len(urls) == 2 + 6 + 1  # The overlays, the probe and the references, and the chart.
    assert all(b"</svg>" in base64.b64decode(url.partition(";base64,")[2]) for url in urls)
    assert not re.search(r"<script|<link|url\(|@import", forgery_html)


@pytest.mark.parametrize("method", ["dtw", "two-stage"])
def test_terms_belong_to_fleet_method(references, model, subject, method, stub_figures):
    probe = subject.generate_forgery(2)

    page_html = render_report(references, model, probe, FleetSettings(method))

    assert_score_matches_verifier(page_html, model, probe, FleetSettings(method))


@pytest.mark.parametrize("method", METHODS)
def test_rejection_reasons_are_most_adverse_terms(references, model, forgery, method, stub_figures):
    page_html = render_report(references, model, forgery, FleetSettings(method, "strict"))

    terms = parse_table(page_html, "terms")
    differences = {label: parse_number(cells[-2]) for label, cells in terms.items()}
    adverse_labels = [
        label
        for label in sorted(differences, key=differences.get)
        if differences[label] < 0 and not label.startswith(("Sum", "The calibration", "Clipping"))
    ]
    assert adverse_labels
    assert get_element_text(page_html, "reasons").split("; ") == adverse_labels[:3]


def test_rejection_without_adverse_term_has_no_reason(references, model, subject, stub_figures):
    calibration = load_default_calibration()
    gmm_calibration = replace(calibration.with_pressure["gmm"], offset=-3.0, weights={"gmm": 0.0})
    methods = calibration.with_pressure | {"gmm": gmm_calibration}
    settings = FleetSettings("gmm", custom_calibration=replace(calibration, with_pressure=methods))

    page_html = render_report(references, model, subject.generate_genuine(6), settings)

    assert parse_table(page_html, "record")["By the score alone"][0].startswith("reject")
    assert 'id="reasons"' not in page_html


def test_ratio_beyond_calibration_data_is_labelled_extrapolation(references, model):
    impostor_probe = SyntheticSubject(2).generate_genuine(0)

    page_html = render_report(references, model, impostor_probe)

    assert_score_matches_verifier(page_html, model, impostor_probe)
    finding = get_element_text(page_html, "finding")
    assert "at least 1,000,000 times as probable if H2 is true" in finding
    assert "moderately strong support for H2; the rest is extrapolation" in finding


def test_custom_calibration_is_named_and_has_lower_limit(references, model, subject, stub_figures):
    calibration = replace(load_default_calibration(), population="<i>branch</i> trials")
    settings = FleetSettings(custom_calibration=calibration)

    page_html = render_report(references, model, subject.generate_genuine(6), settings)

    limits = get_element_text(page_html, "limits")
    assert "“<i>branch</i> trials”" in limits
    assert "Ratios beyond 100," in limits
    assert "134 writers" not in limits


def test_replayed_reference_has_no_support_despite_passing_score(references, model):
    probe = replace(references[2], xy=references[2].xy * 1.05 + 7)

    page_html = render_report(references, model, probe)

    finding = get_element_text(page_html, "finding")
    assert finding.startswith("A near-exact copy of reference 3: the likelihood ratio does not")
    assert "support" not in finding
    assert parse_table(page_html, "record")["By the score alone"][0].startswith("accept")


def test_replay_of_retired_reference_is_detected(references, subject, stub_figures):
    retired_reference = subject.generate_genuine(9)
    descriptor = compute_replay_descriptor(preprocess_signature(retired_reference))
    model = replace(create_template_model(references), retired_replay_descriptors=(descriptor,))

    page_html = render_report(references, model.to_bytes(), retired_reference)

    assert "copy of an earlier reference" in get_element_text(page_html, "finding")


@pytest.mark.parametrize("reference_count", [3, 20])
def test_signatures_without_pressure_or_units_omit_those_measurements(subject, reference_count):
    *references, probe = (
        replace(subject.generate_genuine(index), pressure=None, in_mm=False, source=None)
        for index in range(reference_count + 1)
    )
    model = create_template_model(references).to_bytes()

    page_html = render_report(references, model, probe)

    assert_score_matches_verifier(page_html, model, probe)
    assert list(parse_table(page_html, "methods")) == ["aligned"]  # The model is untrained.
    assert f"Reference {reference_count}, as recorded" in page_html
    assert not re.search("pressure|Width|mm", " ".join(parse_table(page_html, "measurements")))
    limits = get_element_text(page_html, "limits")
    assert "Pressure is not compared" in limits
    assert "Absolute size is not compared" in limits
    assert ("Only 3 references" in limits) == (reference_count == 3)


@pytest.mark.parametrize("side_without_pressure", ["questioned", "references"])
def test_pressure_on_one_side_only_is_not_compared(references, subject, side_without_pressure):
    probe = subject.generate_genuine(6)
    if side_without_pressure == "questioned":
        probe = replace(probe, pressure=None)
    else:
        references = [replace(references[0], pressure=None), *references[1:]]
    model = create_template_model(references).to_bytes()

    page_html = render_report(references, model, probe)

    assert_score_matches_verifier(page_html, model, probe)
    limits = get_element_text(page_html, "limits")
    assert f"Pressure is not compared, since the {side_without_pressure}" in limits


def test_probe_near_maximum_duration_is_measured_in_physical_units(references, model):
    probe = create_circle_signature(turn_count=115, duration_s=115)

    page_html = render_report(references, model, probe)

    assert_score_matches_verifier(page_html, model, probe)
    measurements = parse_table(page_html, "measurements")
    assert measurements["Pen-down time (s)"][::2] == ["115.00", "above"]
    assert float(measurements["Width (mm)"][0]) == pytest.approx(20, rel=0.01)
    assert float(measurements["Mean speed (mm/s)"][0]) == pytest.approx(20 * np.pi, rel=0.01)
    assert "Mean pressure (% of usual)" not in measurements  # The probe is from another pad.


def test_markup_in_case_fields_is_escaped(references, model, subject):
    case = ForensicCase(
        user="محمد/<script>é</script> 李",
        references=references,
        model=model,
        probe=replace(subject.generate_genuine(6), source="<u>pad</u>"),
        origin='</title><img src="x">{{ 7 * 7 }}.csv',
        sha256='"</style>',
        metadata={"<u>label</u>": "</style><u>&amp;"},
        replay_source="<u>:1",
    )

    page_html = create_report(case, DEFAULT_SETTINGS).html

    assert get_element_text(page_html, "user") == case.user
    assert get_element_text(page_html, "origin") == case.origin
    assert "<u>label</u></style><u>&amp;" in to_plain_text(page_html)
    assert not re.search('<script|<u>|src="x"', page_html)
    assert page_html.count("</style>") == 1
    assert page_html.count("</title>") == 1


def test_model_of_other_references_raises_corrupt_model_error(model, subject):
    other_references = [subject.generate_genuine(index) for index in range(5, 10)]

    with pytest.raises(CorruptModelError, match="not fitted to these references"):
        render_report(other_references, model, subject.generate_genuine(11))
