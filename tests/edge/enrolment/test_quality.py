"""Signatures of several subjects, and references without pressure."""

from copy import replace

import pytest

from edge.enrolment.quality import assess_quality
from edge.enrolment.session import EnrolmentSession
from trainer.synthetic import SyntheticSubject


def generate_signatures(*counts):
    """Return `counts[0]` signatures of one subject, then `counts[1]` of another, and so on."""
    return [
        SyntheticSubject(seed).generate_genuine(index)
        for seed, count in enumerate(counts, start=2)
        for index in range(count)
    ]


def remove_pressure(signature):
    return replace(signature, pressure=None)


def run_session(signatures):
    session = EnrolmentSession()
    for signature in signatures:
        session.capture_sample(lambda signature=signature: signature)
    return session


@pytest.mark.parametrize("counts", [(2, 2), (3, 3), (5, 5), (3, 2, 2), (2, 2, 1)], ids=str)
def test_assessment_without_majority_fails_with_one_cluster_for_each_subject(counts):
    assessment = assess_quality(generate_signatures(*counts))

    assert assessment.quality_grade is None
    assert tuple(map(len, assessment.conflicting_clusters)) == counts


def test_error_without_majority_lists_each_cluster():
    error = assess_quality(generate_signatures(2, 2)).create_error(["a", "b", "c", "d"])

    assert error.details == ("set 1: a, b", "set 2: c, d")


def test_assessment_with_majority_rejects_minority_and_is_not_strong():
    assessment = assess_quality(generate_signatures(3, 2))

    assert assessment.accepted_indices == [0, 1, 2]
    assert assessment.quality_grade in ("fair", "weak")


def test_duplicates_do_not_count_as_disagreement():
    signatures = generate_signatures(3)

    assert assess_quality(signatures * 2).accepted_indices == [0, 1, 2]


def test_second_subject_without_pressure_counts_as_disagreement():
    signatures = generate_signatures(3, 3)
    signatures[3:] = map(remove_pressure, signatures[3:])

    assert assess_quality(signatures).quality_grade is None


def test_references_that_all_lack_pressure_are_accepted():
    signatures = list(map(remove_pressure, generate_signatures(5)))

    assert assess_quality(signatures).rejections == {}


@pytest.mark.parametrize("first_count", [1, 2, 3])
def test_second_subject_in_session_never_displaces_first(first_count):
    signatures = generate_signatures(first_count, 7)

    session = run_session(signatures)

    assert session.accepted_samples[:first_count] == signatures[:first_count]
    assert len(session.accepted_samples) <= max(first_count, 2)
    assert session.stop_reason


def test_session_rejects_earlier_signature_without_pressure():
    signatures = generate_signatures(6)
    signatures[0] = remove_pressure(signatures[0])

    assert run_session(signatures).accepted_samples == signatures[1:]
