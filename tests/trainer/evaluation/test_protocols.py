import numpy as np
import pytest

from trainer.evaluation.corpus import CorpusSample, CorpusSubject
from trainer.evaluation.protocols import EvaluationProtocol, create_splits


class FakeSignature(str):
    """A signature that is equal to its file name."""

    @property
    def xy(self):
        return np.array(str(self))


def create_samples(prefix, count):
    files = [f"{prefix}{index}" for index in range(count)]
    return tuple(CorpusSample(file, FakeSignature(file)) for file in files)


def create_subjects(subject_count, genuine_count=20):
    return [
        CorpusSubject(
            str(index), create_samples(f"{index}/g", genuine_count), create_samples(f"{index}/f", 4)
        )
        for index in range(subject_count)
    ]


def list_probe_files(split, expected_kind):
    return [sample.file for kind, sample in split.probes if kind == expected_kind]


def get_subject_names(files):
    return {file.split("/")[0] for file in files}


@pytest.mark.parametrize(
    ("protocol_name", "model_count", "reference_count"),
    [("field", 1, 5), ("random", 10, 5), ("cv", 5, 16)],
)
def test_protocol_gives_its_numbers_of_models_and_probes(
    protocol_name, model_count, reference_count
):
    splits = create_splits(create_subjects(4), EvaluationProtocol(protocol_name))

    assert len(splits) == 4 * model_count
    for split in splits:
        assert len(split.references) == reference_count
        assert len(list_probe_files(split, "genuine")) == 20 - reference_count
        assert len(list_probe_files(split, "skilled")) == 4


@pytest.mark.parametrize("protocol_name", ["field", "random", "cv"])
@pytest.mark.parametrize("subject_count", [2, 4, 50])
def test_probes_and_random_impostors_are_disjoint_from_training_data(protocol_name, subject_count):
    splits = create_splits(create_subjects(subject_count), EvaluationProtocol(protocol_name))

    assert get_subject_names(split.subject_name for split in splits) == set(
        map(str, range(subject_count))
    )
    for split in splits:
        training_files = set(split.references).union(*split.cohort_references)
        impostor_names = get_subject_names(list_probe_files(split, "random"))
        assert training_files.isdisjoint(sample.file for _, sample in split.probes)
        assert impostor_names.isdisjoint(get_subject_names(training_files))


def test_field_protocol_enrols_the_first_signatures():
    splits = create_splits(create_subjects(3), EvaluationProtocol("field", 3))

    assert splits[0].references == ["0/g0", "0/g1", "0/g2"]


def test_cv_protocol_tests_every_genuine_signature_once():
    subjects = create_subjects(3)

    splits = create_splits(subjects, EvaluationProtocol("cv"))[:5]

    probe_files = [file for split in splits for file in list_probe_files(split, "genuine")]
    assert sorted(probe_files) == sorted(sample.file for sample in subjects[0].genuine)


def test_random_protocol_is_determined_by_its_seed():
    subjects = create_subjects(3)

    splits = create_splits(subjects, EvaluationProtocol("random"))

    assert splits == create_splits(subjects, EvaluationProtocol("random"))
    assert splits != create_splits(subjects, EvaluationProtocol("random", seed=1))


def test_cv_protocol_enrols_at_most_twenty_signatures():
    splits = create_splits(create_subjects(1, genuine_count=40), EvaluationProtocol("cv"))

    assert {len(split.references) for split in splits} == {20}


def test_duplicate_of_a_reference_is_not_a_probe():
    samples = create_samples("0/g", 6)
    duplicate = CorpusSample("duplicate", samples[0].signature)

    (split,) = create_splits([CorpusSubject("0", (*samples, duplicate), ())], EvaluationProtocol())

    assert [sample.file for _, sample in split.probes] == ["0/g5"]
