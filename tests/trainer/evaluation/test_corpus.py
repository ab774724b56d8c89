import shutil
from pathlib import Path

import pytest

from edge.errors import FormatError
from trainer.evaluation.corpus import read_corpus


@pytest.mark.parametrize("is_zipped", [False, True])
def test_corpus_is_read_in_natural_order_without_system_files(write_corpus, is_zipped):
    path = write_corpus(["w10", "w2"])
    (path / "w2/Genuine/._0.csv").write_bytes(b"\0\5")
    if is_zipped:
        path = Path(shutil.make_archive(path, "zip", path.parent, path.name))

    subjects = read_corpus(path)

    assert [subject.name for subject in subjects] == ["w2", "w10"]
    assert len(subjects[0].forgeries) == 3
    file_names = [Path(sample.file).name for sample in subjects[0].genuine]
    assert file_names == [f"{index}.csv" for index in range(11)]


def test_directory_without_labels_is_refused_with_the_layout(write_corpus):
    with pytest.raises(FormatError, match="USER/genuine"):
        read_corpus(write_corpus(["w2"]) / "w2/forgery")


def test_unknown_directory_beside_genuine_is_refused_by_name(write_corpus):
    directory = write_corpus(["w2"])
    (directory / "w2/forgery").rename(directory / "w2/fakes")

    with pytest.raises(FormatError, match="w2/fakes"):
        read_corpus(directory)


@pytest.mark.parametrize(
    ("corpus_name", "subject_count", "genuine_count", "forgery_count"),
    [
        ("svc2004-task2", 40, 800, 800),
        ("susig-visual", 94, 1880, 940),
        ("sigcomp2011-dutch-sample", 4, 96, 43),
    ],
)
def test_public_corpus_has_its_published_size(
    shared, corpus_name, subject_count, genuine_count, forgery_count
):
    subjects = read_corpus(shared / "data" / corpus_name)

    assert len(subjects) == subject_count
    assert sum(len(subject.genuine) for subject in subjects) == genuine_count
    assert sum(len(subject.forgeries) for subject in subjects) == forgery_count
