"""`padsign evaluate` and `padsign calibrate` on small synthetic corpora."""

import csv
import re
from unittest import mock

import numpy as np
import pytest

from edge.features.feature_sets import ASF_PRESETS
from edge.methods import METHODS
from edge.scoring.model import UserModel
from edge.storage.state import TerminalState
from trainer.evaluation import trials
from trainer.evaluation.metrics import ScoreDistribution


def test_evaluate_writes_consistent_outputs_that_keep_names_as_text(
    empty_deployment, write_corpus, tmp_path
):
    corpus = write_corpus(["=1+1", "<b>bold", "c"])
    scores_path = tmp_path / "scores.csv"
    page_path = tmp_path / "report.html"

    options = ("--json", "--scores", scores_path, "--report", page_path)
    (summary,) = empty_deployment.run_trainer("evaluate", corpus, *options).records

    rows = list(csv.DictReader(scores_path.read_text().splitlines()))
    assert list(rows[0]) == ["user", "file", "kind", "log10_lr", "decision"]
    assert summary["trials"] == {"genuine": 18, "skilled": 9, "random": 33}
    assert {row["user"] for row in rows} == {"'=1+1", "<b>bold", "c"}
    log10_lr = np.array([float(row["log10_lr"]) for row in rows])
    kinds = np.array([row["kind"] for row in rows])
    distribution = ScoreDistribution.from_scores(log10_lr, kinds == "genuine", kinds == "skilled")
    assert summary["cllr"] == pytest.approx(distribution.compute_cllr(), abs=1e-3)
    low, high = summary["intervals_95"]["cllr"]
    assert low <= summary["cllr"] <= high
    page = page_path.read_text()
    assert re.search(r"&lt;b&gt;bold: \d+ wrong decisions in 20 trials", page)
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}
    assert not empty_deployment.workspace_directory.exists()


def test_all_methods_share_one_fit_on_a_corpus_without_forgeries(empty_deployment, write_corpus):
    corpus = write_corpus("ab", forgery_count=0)

    options = ("--method", "all", "--references", 3, "--json")
    with mock.patch.object(trials, "fit_model", wraps=trials.fit_model) as fit_model:
        summaries = empty_deployment.run_trainer("evaluate", corpus, *options).records

    assert [summary["method"] for summary in summaries] == list(METHODS)
    assert fit_model.call_count == 2
    assert summaries[0]["eer_skilled"] is None
    assert summaries[0]["eer_random"] == 0


def test_evaluate_names_the_corpus_that_it_calibrated_on(empty_deployment, write_corpus):
    test_corpus = write_corpus("ab")
    calibration_corpus = write_corpus("cde", "other", first_seed=30)

    options = ("--calibrate-on", calibration_corpus, "--json")
    (summary,) = empty_deployment.run_trainer("evaluate", test_corpus, *options).records

    assert summary["calibrated_on"] == "other"


def test_calibrating_on_the_tested_corpus_is_refused(empty_deployment, write_corpus):
    corpus = write_corpus("ab")

    result = empty_deployment.run_trainer("evaluate", corpus, "--calibrate-on", corpus, status=2)

    assert "in both corpora" in result.stderr


def test_calibration_with_an_asf_preset_retrains_and_reaches_the_terminal(deployment, write_corpus):
    arguments = ("calibrate", write_corpus("abcd"), "--asf", "chinese", "--json")
    (calibration,) = deployment.run_trainer(*arguments).records
    (training,) = deployment.run_trainer("train", "--json").records
    deployment.sync_terminal()

    assert training["trained"] == ["ada-lovelace"]
    with TerminalState(deployment.state_directory) as state:
        model = UserModel.from_bytes(state.get_user("ada-lovelace").model)
        assert model.asf == ASF_PRESETS["chinese"]
        assert state.store.get_rules().settings.calibration.population == "corpus"
    results = calibration["checks"]
    assert len(results) == 2 * len(METHODS)
    assert all(result["after"] < result["before"] for result in results if result["adopted"])
