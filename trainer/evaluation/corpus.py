"""Read a corpus from a directory or a zip, in padsign's layout or in a public corpus's own."""

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from edge.common.files import (
    is_directory,
    is_regular_file,
    list_files_recursively,
    read_bounded_file,
)
from edge.errors import FormatError
from edge.formats import MAX_FILE_BYTES, parse_signature
from edge.signature import Signature
from trainer.common.paths import get_natural_sort_key, is_system_file

MAX_UNPACKED_BYTES = 2 * 1024**3
_IS_FORGERY_BY_DIRECTORY = {"genuine": False, "forgery": True, "forgeries": True, "forged": True}
_SUSIG_NAME = re.compile(r"(\d+)_(f|\d+)_\d+\.sig", re.IGNORECASE)
_SVC2004_NAME = re.compile(r"(U\d+)S(\d+)\.txt", re.IGNORECASE)
_SVC2004_GENUINE_COUNT = 20  # Each subject's later files are forgeries.
_SIGCOMP_NAME = re.compile(r"(\d+)_(\d+_)?\d+\.hwr", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class CorpusSample:
    file: str  # relative to the corpus
    signature: Signature


@dataclass(frozen=True, slots=True)
class CorpusSubject:
    name: str
    genuine: tuple[CorpusSample, ...]  # in the order of writing
    forgeries: tuple[CorpusSample, ...]


class _FileLabel(NamedTuple):
    subject_name: str
    is_forgery: bool


type _LabelledFile = tuple[str, _FileLabel, bytes]


def read_corpus(path: Path) -> list[CorpusSubject]:
    """Return the subjects in the natural order of their names."""
    labelled_files = _read_zip(path) if is_regular_file(path) else _read_directory(path)
    samples_by_label: dict[_FileLabel, list[CorpusSample]] = defaultdict(list)
    for file, label, data in labelled_files:
        signature = parse_signature(data, file).signature
        samples_by_label[label].append(CorpusSample(file, signature))
    if not samples_by_label:
        raise FormatError(
            f"{path}: no signatures found", "arrange them as USER/genuine/* and USER/forgery/*"
        )
    subject_names = dict.fromkeys(label.subject_name for label in samples_by_label)
    return [
        CorpusSubject(
            name,
            genuine=_sort_samples(samples_by_label[_FileLabel(name, is_forgery=False)]),
            forgeries=_sort_samples(samples_by_label[_FileLabel(name, is_forgery=True)]),
        )
        for name in sorted(subject_names, key=get_natural_sort_key)
    ]


def _sort_samples(samples: list[CorpusSample]) -> tuple[CorpusSample, ...]:
    return tuple(sorted(samples, key=lambda sample: get_natural_sort_key(sample.file)))


def _infer_label(file: str) -> _FileLabel | None:
    """Return the label that the path of `file` implies, or None if it is not a corpus sample."""
    path = PurePosixPath(file)
    if any(map(is_system_file, path.parts)):
        return None
    directories = [directory.casefold() for directory in path.parts[:-1]]
    has_padsign_layout = len(directories) >= 2 and directories[-1] in _IS_FORGERY_BY_DIRECTORY
    if match := _SUSIG_NAME.fullmatch(path.name):
        # SUSIG's ten validation subjects have one session, and published figures exclude them.
        if "validation" in directories:
            return None
        is_forgery = match[2] in "fF"
        if is_forgery or not has_padsign_layout:
            return _FileLabel(match[1], is_forgery)
    if has_padsign_layout:
        return _FileLabel(path.parts[-3], _IS_FORGERY_BY_DIRECTORY[directories[-1]])
    if match := _SVC2004_NAME.fullmatch(path.name):
        return _FileLabel(match[1].upper(), int(match[2]) > _SVC2004_GENUINE_COUNT)
    if match := _SIGCOMP_NAME.fullmatch(path.name):
        return _FileLabel(match[1], match[2] is not None)
    return None


def _infer_labels(files: list[str]) -> dict[str, _FileLabel]:
    """Label the samples among `files`. An unknown directory beside `genuine` is a FormatError."""
    labels = {file: label for file in files if (label := _infer_label(file))}
    sample_directories = {PurePosixPath(file).parent for file in labels}
    subject_directories = {
        directory.parent
        for directory in sample_directories
        if directory.name.casefold() in _IS_FORGERY_BY_DIRECTORY
    }
    subject_directories.discard(PurePosixPath())
    for path in map(PurePosixPath, set(files) - labels.keys()):
        if path.parent.parent in subject_directories and not any(map(is_system_file, path.parts)):
            raise FormatError(
                f"{path.parent}: this directory's signatures have no label",
                "name it genuine or forgery, or move it out of the corpus",
            )
    return labels


def _read_directory(directory: Path) -> Iterator[_LabelledFile]:
    if not is_directory(directory):
        raise FormatError(f"{directory}: no such corpus", "name a directory or a zip")
    files = [path.relative_to(directory).as_posix() for path in list_files_recursively(directory)]
    for file, label in _infer_labels(files).items():
        yield file, label, read_bounded_file(directory / file, MAX_FILE_BYTES)


def _read_zip(path: Path) -> Iterator[_LabelledFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            labels = _infer_labels([name for name in archive.namelist() if not name.endswith("/")])
            sizes = [archive.getinfo(file).file_size for file in labels]
            if max(sizes, default=0) > MAX_FILE_BYTES or sum(sizes) > MAX_UNPACKED_BYTES:
                raise FormatError(
                    f"{path}: unpacks past the limit of {MAX_FILE_BYTES:,} bytes a signature "
                    f"or {MAX_UNPACKED_BYTES:,} in all",
                    "remove the large files from it",
                )
            for file, label in labels.items():
                yield file, label, archive.read(file)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise FormatError(f"{path}: not a readable zip ({error})", "unpack it first") from None
