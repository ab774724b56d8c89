import pytest

from edge.methods import METHODS, get_term_names
from edge.scoring.scorer import load_scorer
from edge.verification.calibration import load_default_calibration

PASSING_SCORES = {"same_pad": 1, "same_size": 1, "gate.gf": 0, "gate.fhe": 0, "gmm.margin": 0}
FAILING_SCORES = {
    "same_pad": 0,
    "same_size": 0,
    "gate.gf": 1e9,
    "gate.fhe": 1e9,
    "gmm.margin": -1e9,
}


@pytest.fixture(scope="module")
def scorer(model):
    return load_scorer(model)


def get_default_parameters(method, has_pressure=True):
    return load_default_calibration().get_method_calibration(method, has_pressure).parameters


@pytest.mark.parametrize("has_pressure", [True, False])
@pytest.mark.parametrize("method", METHODS)
def test_method_returns_exactly_its_declared_terms(scorer, subject, method, has_pressure):
    parameters = get_default_parameters(method, has_pressure)
    scores = scorer.compute_scores(subject.generate_genuine(5)) | {"pressure": has_pressure}

    term_names = set()
    for overrides in (PASSING_SCORES, FAILING_SCORES):
        term_names.update(METHODS[method].compute_terms(scores | overrides, parameters).terms)

    assert term_names == get_term_names(method, pressure=has_pressure)


@pytest.mark.parametrize("method", METHODS)
def test_method_needs_each_declared_source_and_no_other(scorer, subject, method):
    probe = subject.generate_genuine(5)
    parameters = get_default_parameters(method)
    sources = METHODS[method].sources

    def compute_terms(selected_sources):
        scores = scorer.compute_scores(probe, selected_sources)
        overrides = {key: value for key, value in PASSING_SCORES.items() if key in scores}
        return METHODS[method].compute_terms(scores | overrides, parameters)

    assert compute_terms(sources) == compute_terms(None)
    for source in sources:
        with pytest.raises(KeyError):
            compute_terms(set(sources) - {source})


@pytest.mark.parametrize(
    ("method", "first_source"),
    [("pc-gf", "gate.gf"), ("pc-fhe", "gate.fhe"), ("two-stage", "gmm")],
)
def test_failed_first_stage_rejects_without_reading_second(scorer, subject, method, first_source):
    scores = scorer.compute_scores(subject.generate_genuine(5), [first_source]) | FAILING_SCORES

    method_scores = METHODS[method].compute_terms(scores, get_default_parameters(method))

    assert method_scores.is_accepted is False
