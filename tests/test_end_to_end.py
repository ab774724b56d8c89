"""Enrolment to verification, through the real commands, the real daemon and emulated pads."""

import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import pytest

from edge.pad import EmulatedPad
from firmware_bridge.catalogue import DRIVERS
from trainer.deployment import demo
from trainer.deployment.pad_playback import compare_decisions
from trainer.evaluation.corpus import read_corpus


def test_demo_accepts_genuine_probe_and_rejects_forgery(empty_deployment, monkeypatch):
    monkeypatch.setattr(demo, "EmulatedPad", partial(EmulatedPad, paced=False))

    result = empty_deployment.run_trainer("demo", "--json")

    assert result.records == [{"genuine": "accept", "forgery": "reject"}]


@pytest.fixture(scope="module")
def corpus_subjects(shared):
    return read_corpus(shared / "data" / "svc2004-task2")[::5]


@pytest.fixture(scope="module")
def corpus_deployment(corpus_subjects):
    references_by_user = {
        subject.name: [sample.signature for sample in subject.genuine[:5]]
        for subject in corpus_subjects
    }
    with tempfile.TemporaryDirectory() as directory:
        deployment = demo.DemoDeployment(Path(directory), print)
        deployment.deploy_users(references_by_user)
        yield deployment


@pytest.mark.parametrize("driver_name", DRIVERS)
def test_corpus_probes_on_emulated_pad_get_same_decisions_as_files(
    corpus_deployment, corpus_subjects, driver_name
):
    genuine_claims = []
    forged_claims = []
    for subject in corpus_subjects:
        genuine_claims += [(subject.name, sample.signature) for sample in subject.genuine[5:]]
        forged_claims += [(subject.name, sample.signature) for sample in subject.forgeries]

    pairs = compare_decisions(corpus_deployment, driver_name, genuine_claims + forged_claims)

    print(Counter(pairs))
    is_accepted = [pair.from_pad == "accept" for pair in pairs]
    assert sum(is_accepted[: len(genuine_claims)]) >= 0.85 * len(genuine_claims)
    assert sum(is_accepted[len(genuine_claims) :]) <= 0.03 * len(forged_claims)
    assert sum(pair.from_file == pair.from_pad for pair in pairs) >= 0.97 * len(pairs)


@pytest.mark.parametrize(
    ("corpus", "options", "max_eer_percent", "max_frr_percent"),
    [
        ("svc2004-task2", [], 5.25, 10),
        ("svc2004-task2", ["--without-pressure"], 7.0, 20),
        ("susig-visual", [], 2.0, 10),
    ],
)
def test_error_rates_on_public_corpus_stay_within_limits(
    shared, empty_deployment, corpus, options, max_eer_percent, max_frr_percent
):
    corpus_directory = shared / "data" / corpus

    result = empty_deployment.run_trainer(
        "evaluate", corpus_directory, *options, "--method", "all", "--json"
    )

    metrics_by_method = {record["method"]: record for record in result.records}
    fused_metrics = metrics_by_method["fused"]
    assert fused_metrics["eer_skilled"] <= max_eer_percent
    assert fused_metrics["eer_skilled"] <= metrics_by_method["dtw"]["eer_skilled"] / 2
    assert fused_metrics["eer_random"] <= 0.7
    assert fused_metrics["cllr"] - fused_metrics["cllr_min"] <= 0.1
    assert fused_metrics["frr"] <= max_frr_percent
    assert fused_metrics["far_skilled"] <= 3
    assert fused_metrics["far_random"] <= 0.2
    if corpus == "susig-visual":
        assert max(metrics["eer_skilled"] for metrics in metrics_by_method.values()) < 25
