import math
import re

import pytest

from edge.verification.calibration import load_default_calibration
from trainer.evaluation.corpus import read_corpus
from trainer.report.strength import EvidenceStrength, describe_population


@pytest.mark.parametrize(
    ("ratio", "expected_text", "expected_label"),
    [
        (1, "1.0", "no support"),
        (1.99, "1.9", "no support"),
        (2, "2.0", "weak support"),
        (9.99, "9.9", "weak support"),
        (10, "10", "moderate support"),
        (100, "100", "moderately strong support"),
        (999, "990", "moderately strong support"),
        (1000, "1,000", "strong support"),
        (10_000, "10,000", "very strong support"),
        (999_999, "990,000", "very strong support"),
        (1_000_000, "1,000,000", "extremely strong support"),
    ],
)
def test_ratio_and_its_inverse_have_same_verbal_label(ratio, expected_text, expected_label):
    for sign, hypothesis in ((1, "H1"), (-1, "H2")):
        strength = EvidenceStrength(sign * math.log10(ratio))

        assert strength.formatted_ratio == expected_text
        assert strength.verbal_label == expected_label
        assert strength.supported_hypothesis == (hypothesis if ratio >= 2 else None)


def test_default_population_description_matches_corpus_sizes(shared):
    subjects = [
        subject
        for corpus_name in ("svc2004-task2", "susig-visual")
        for subject in read_corpus(shared / "data" / corpus_name)
    ]
    genuine_probe_count = sum(len(subject.genuine) - 5 for subject in subjects)
    forgery_count = sum(len(subject.forgeries) for subject in subjects)

    description = describe_population(load_default_calibration()).description

    expected_counts = (len(subjects), genuine_probe_count, forgery_count)
    assert re.findall(r"\b[\d,]{3,}", description) == [f"{count:,}" for count in expected_counts]
