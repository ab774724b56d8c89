import weakref
from copy import replace

import numpy as np
import pytest

from edge.common.serialisation import serialise_value
from edge.errors import CorruptModelError
from edge.scoring.model import UserModel
from edge.scoring.scorer import CorruptTemplateError, Scorer, ScorerCache, load_scorer


@pytest.fixture(scope="module")
def scorer(model):
    return load_scorer(model)


@pytest.fixture(scope="module")
def probe(subject):
    return subject.generate_genuine(5)


def test_scorer_runs_only_requested_sources(scorer, probe):
    scores = scorer.compute_scores(probe, ["gate.gf", "hmm"])

    assert {key for key in scores if "." in key} == {"gate.gf", "hmm.margin", "hmm.length"}


def test_lookup_of_source_that_did_not_run_raises_key_error(scorer, probe):
    scores = scorer.compute_scores(probe, ["gmm"])

    with pytest.raises(KeyError):
        scores["forest.gf"]


def test_model_that_gives_nan_score_is_corrupt(scorer, probe):
    variant = scorer.model.with_pressure
    gmm_hmm = replace(variant.gmm_hmm, min_hmm_log_likelihood=np.nan)
    corrupt_model = replace(scorer.model, with_pressure=replace(variant, gmm_hmm=gmm_hmm))

    with pytest.raises(CorruptModelError):
        Scorer(corrupt_model).compute_scores(probe, ["gmm", "hmm"])


@pytest.mark.parametrize("key", ["match.jerk", "gate.gf", "gmm.margin"])
def test_nan_override_of_any_score_is_rejected(scorer, probe, key):
    scores = scorer.compute_scores(probe)

    with pytest.raises(CorruptModelError):
        scores | {key: np.nan}


def test_corrupt_adapted_template_is_rejected(model):
    with pytest.raises(CorruptTemplateError):
        load_scorer(model, [b"corrupt"])


def test_cache_reuses_scorer_of_same_model(model):
    cache = ScorerCache()

    assert cache.get_scorer(model) is cache.get_scorer(model)


def test_cache_frees_previous_scorer_when_templates_change(model):
    cache = ScorerCache()
    previous_scorer = weakref.ref(cache.get_scorer(model))
    template = serialise_value(UserModel.from_bytes(model).templates[0])

    cache.get_scorer(model, (template,))

    assert previous_scorer() is None


def test_cache_frees_scorer_on_release(model):
    cache = ScorerCache()
    cached_scorer = weakref.ref(cache.get_scorer(model))

    cache.release_scorer()

    assert cached_scorer() is None
