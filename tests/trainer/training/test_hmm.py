"""The HMM and the codebook, against hmmlearn and known clusters."""

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM

from edge.scoring.hmm import Hmm
from trainer.training.hmm import (
    PSEUDO_COUNT,
    STATE_COUNT,
    SYMBOL_COUNT,
    compute_viterbi_path,
    fit_codebook,
    run_baum_welch_step,
)

SEQUENCE_LENGTHS = [1, 3, 40, 2000]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def hmm(rng):
    stay_probabilities = rng.uniform(0.5, 0.9, STATE_COUNT - 1)
    emission_probabilities = rng.dirichlet(np.ones(SYMBOL_COUNT), STATE_COUNT)
    return Hmm(
        log_stay=np.log(np.r_[stay_probabilities, 1]),
        log_advance=np.log(1 - stay_probabilities),
        log_emission=np.log(emission_probabilities),
    )


def convert_to_hmmlearn(hmm, **options):
    model = CategoricalHMM(
        STATE_COUNT, n_features=SYMBOL_COUNT, init_params="", params="te", **options
    )
    model.startprob_ = np.eye(STATE_COUNT)[0]
    model.transmat_ = np.diag(np.exp(hmm.log_stay)) + np.diag(np.exp(hmm.log_advance), 1)
    model.emissionprob_ = np.exp(hmm.log_emission)
    return model


@pytest.mark.parametrize("length", SEQUENCE_LENGTHS)
def test_log_likelihood_matches_hmmlearn(rng, hmm, length):
    symbols = rng.integers(0, SYMBOL_COUNT, length)
    expected_log_likelihood = convert_to_hmmlearn(hmm).score(symbols[:, None])

    assert hmm.compute_log_likelihood(symbols) == pytest.approx(expected_log_likelihood)


@pytest.mark.parametrize("length", SEQUENCE_LENGTHS)
def test_viterbi_path_matches_hmmlearn(rng, hmm, length):
    symbols = rng.integers(0, SYMBOL_COUNT, length)
    expected_path = convert_to_hmmlearn(hmm).predict(symbols[:, None])

    assert compute_viterbi_path(hmm, symbols).tolist() == expected_path.tolist()


def test_baum_welch_matches_hmmlearn(rng, hmm):
    sequences = [rng.integers(0, SYMBOL_COUNT, length) for length in (30, 45, 4, 60)]
    prior = 1 + PSEUDO_COUNT
    expected = convert_to_hmmlearn(
        hmm, n_iter=4, tol=-np.inf, transmat_prior=prior, emissionprob_prior=prior
    )
    expected.fit(np.concatenate(sequences)[:, None], list(map(len, sequences)))

    for _ in range(4):
        hmm = run_baum_welch_step(hmm, sequences)

    actual = convert_to_hmmlearn(hmm)
    np.testing.assert_allclose(actual.transmat_, expected.transmat_, atol=1e-9)
    np.testing.assert_allclose(actual.emissionprob_, expected.emissionprob_, atol=1e-9)


def test_codebook_recovers_separated_clusters(rng):
    labels = np.repeat(np.arange(SYMBOL_COUNT), 6)
    centres = np.eye(SYMBOL_COUNT)
    rows = centres[labels] + rng.normal(0, 0.01, (len(labels), SYMBOL_COUNT))

    codebook = fit_codebook(rows)

    assert codebook.quantise_rows(rows).tolist() == labels.tolist()
    np.testing.assert_allclose(codebook.centres * codebook.scale, centres, atol=0.02)
