from copy import replace

import numpy as np
import pytest

from edge.enrolment.templates import create_template_model
from edge.methods import METHODS
from edge.scoring.scorer import load_scorer
from edge.verification.calibration import load_default_calibration
from edge.verification.settings import FleetSettings
from edge.verification.verifier import verify_probe
from trainer.synthetic import SyntheticSubject
from trainer.synthetic.distortions import PAD_DISTORTIONS, trim_signature
from trainer.training.model import fit_model


def get_verdict(scorer, probe, method="fused"):
    return verify_probe(scorer, FleetSettings(method), "ada", probe).verdict


def remove_pressure(signature):
    return replace(signature, pressure=None)


@pytest.fixture(scope="module")
def scorer(model):
    return load_scorer(model)


@pytest.fixture(scope="module")
def scorer_without_pressure(references):
    model = fit_model(list(map(remove_pressure, references)), [], load_default_calibration().asf)
    return load_scorer(model.to_bytes())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("without_pressure", ["neither", "probe", "references"])
def test_every_method_scores_mated_probes_above_non_mated(
    subject, scorer, scorer_without_pressure, method, without_pressure
):
    mated_probes = [subject.generate_genuine(index) for index in range(5, 11)]
    non_mated_probes = [SyntheticSubject(seed).generate_genuine(0) for seed in range(10, 16)]
    if without_pressure == "probe":
        mated_probes = map(remove_pressure, mated_probes)
        non_mated_probes = map(remove_pressure, non_mated_probes)
    if without_pressure == "references":
        scorer = scorer_without_pressure

    mated = [get_verdict(scorer, probe, method) for probe in mated_probes]
    non_mated = [get_verdict(scorer, probe, method) for probe in non_mated_probes]

    mated_mean = np.mean([verdict.log10_lr for verdict in mated])
    non_mated_mean = np.mean([verdict.log10_lr for verdict in non_mated])
    assert mated_mean > non_mated_mean + 0.3
    assert all(verdict.reasons for verdict in non_mated if verdict.decision == "reject")


@pytest.mark.parametrize("pad", PAD_DISTORTIONS)
def test_other_pad_does_not_change_clear_decision(subject, scorer, pad):
    distort_signature = PAD_DISTORTIONS[pad]

    assert get_verdict(scorer, distort_signature(subject.generate_genuine(5))).decision == "accept"
    assert get_verdict(scorer, distort_signature(subject.generate_forgery(0))).decision == "reject"


@pytest.mark.parametrize("pad", [pad for pad in PAD_DISTORTIONS if pad.startswith("the same pad,")])
def test_jitter_rate_and_rotation_barely_change_score(subject, scorer, pad):
    probe = subject.generate_genuine(5)

    verdict = get_verdict(scorer, PAD_DISTORTIONS[pad](probe))

    assert verdict.log10_lr == pytest.approx(get_verdict(scorer, probe).log10_lr, abs=0.2)


@pytest.mark.parametrize("method", ["fused", "two-stage", "pc-gf"])
def test_untrained_model_uses_aligned_method(subject, references, scorer, method):
    untrained_scorer = load_scorer(create_template_model(references).to_bytes())

    for probe in (
        subject.generate_genuine(5),
        remove_pressure(subject.generate_genuine(6)),
        subject.generate_forgery(0),
    ):
        assert get_verdict(untrained_scorer, probe, method) == get_verdict(scorer, probe, "aligned")


def test_half_of_signature_is_rejected(subject, scorer):
    probe = trim_signature(subject.generate_genuine(5), 0, 0.5)

    assert get_verdict(scorer, probe).decision == "reject"


def test_slow_probe_is_rejected_for_its_speed(subject, scorer):
    probe = subject.generate_genuine(5)

    verdict = get_verdict(scorer, replace(probe, t_ms=probe.t_ms * 3))

    assert "much slower than usual" in verdict.reasons


def test_other_subject_is_rejected_for_shape(scorer):
    verdict = get_verdict(scorer, SyntheticSubject(9).generate_genuine(0))

    assert "different shape" in verdict.reasons


def test_probe_near_maximum_duration_gets_decision(subject, scorer):
    signature = subject.generate_genuine(5)
    repeat_count = 11_000 // signature.point_count
    rows = np.tile(np.c_[signature.xy, signature.pressure], (repeat_count, 1))
    probe = replace(
        signature,
        xy=rows[:, :2],
        pressure=rows[:, 2],
        t_ms=np.arange(len(rows)) * 10.0,
        stroke=np.zeros(len(rows), int),
    )

    assert get_verdict(scorer, probe).decision == "reject"


def test_unusable_probe_gives_retry_without_scores(subject, scorer):
    probe = trim_signature(subject.generate_genuine(5), 0, 0.98)

    result = verify_probe(
        scorer, FleetSettings(), "ada", probe, replay_descriptors=scorer.replay_descriptors
    )

    assert result.verdict.decision == "retry"
    assert result.scores is None
    assert not result.is_replay


@pytest.mark.parametrize(("index", "is_reference"), [(1, True), (5, False)])
def test_only_copy_of_reference_is_flagged_as_replay(subject, scorer, index, is_reference):
    probe = subject.generate_genuine(index)

    result = verify_probe(
        scorer, FleetSettings(), "ada", probe, replay_descriptors=scorer.replay_descriptors
    )

    assert result.is_replay is is_reference
    assert result.verdict.decision == "accept"


def test_replay_is_not_detected_without_descriptors(references, scorer):
    assert not verify_probe(scorer, FleetSettings(), "ada", references[1]).is_replay
