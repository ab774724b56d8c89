"""The baselines of the speed benchmark do the same job as padsign, so its ratios are valid."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import benchmarks
from benchmarks.speed.__main__ import main
from benchmarks.speed.context import BenchmarkContext
from benchmarks.speed.dtw_baseline import DtwBaselineVerifier
from benchmarks.speed.library_baseline_fit import save_library_baseline
from benchmarks.speed.measurement import Measurement
from benchmarks.speed.verification import compute_decision, create_scorer
from edge.formats import read_signature
from trainer.synthetic import SyntheticSubject


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    context = BenchmarkContext(None, tmp_path_factory.mktemp("speed"), subject_count=1)
    return context.synthetic_subjects[0]


def test_library_baseline_process_reproduces_scores(subject, tmp_path):
    paths = subject.genuine_paths + subject.forgery_paths
    scorer = create_scorer(subject.model)
    expected_scores = [compute_decision(scorer, read_signature(path)).log10_lr for path in paths]
    save_library_baseline(subject, tmp_path / "model")

    stdout = subprocess.check_output(
        [sys.executable, "-m", "benchmarks.speed.library_baseline", tmp_path / "model", *paths],
        cwd=Path(benchmarks.__file__).parents[1],
    )

    scores = [json.loads(line)["log10_lr"] for line in stdout.splitlines()]
    assert scores == pytest.approx(expected_scores, abs=0.15)  # the forests' trees differ


def test_dtw_baseline_accepts_genuine_files(subject):
    verifier = DtwBaselineVerifier(subject.references)

    assert all(map(verifier.verify_file, subject.genuine_paths))


def test_dtw_baseline_rejects_random_impostor(subject):
    verifier = DtwBaselineVerifier(subject.references)

    assert not verifier.verify_signature(SyntheticSubject(3).generate_genuine(0))


@pytest.mark.parametrize(
    ("measurement", "expected"),
    [
        (Measurement("ratio", 30, "ms", 20, "baseline", 2), True),
        (Measurement("ratio", 1, "ms", 0.4, "baseline", 2), False),
        (Measurement("limit", 65, "KB", target=64), False),
        (Measurement("no target", 1, "ms"), None),
    ],
)
def test_target_applies_to_ratio_or_without_baseline_to_value(measurement, expected):
    assert measurement.is_target_met is expected


def test_measurement_without_data_uses_synthetic_subjects():
    result = CliRunner().invoke(main, ["--only", "model", "--writers", "1", "--json"])

    size_record, _ = map(json.loads, result.stdout.splitlines())
    assert size_record["what"] == "largest model, synthetic"
    assert size_record["met"] is True
