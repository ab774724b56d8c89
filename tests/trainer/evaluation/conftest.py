import pytest

from edge.formats import write_signature
from trainer.synthetic import SyntheticSubject


@pytest.fixture
def write_corpus(tmp_path):
    """Return a function that writes a corpus of synthetic subjects, and returns its directory."""

    def write_subjects(names, directory_name="corpus", first_seed=20, forgery_count=3):
        for seed, name in enumerate(names, first_seed):
            subject = SyntheticSubject(seed)
            signatures_by_label = {
                "Genuine": map(subject.generate_genuine, range(11)),
                "forgery": map(subject.generate_forgery, range(forgery_count)),
            }
            for label, signatures in signatures_by_label.items():
                directory = tmp_path / directory_name / name / label
                directory.mkdir(parents=True)
                for index, signature in enumerate(signatures):
                    write_signature(directory / f"{index}.csv", signature)
        return tmp_path / directory_name

    return write_subjects
