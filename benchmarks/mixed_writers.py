"""Print the table of docs/accuracy.md: how often enrolment accepts signatures of several subjects.

python -m benchmarks.mixed_writers CORPUS...
"""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from edge.enrolment.quality import assess_quality
from edge.enrolment.session import EnrolmentSession
from edge.signature import Signature
from trainer.evaluation.corpus import read_corpus

# A mix is the number of signatures from each of its subjects.
FILE_MIXES = ((5,), (20,), (2, 2), (3, 3), (5, 5), (2, 2, 1), (3, 2, 2), (1, 1, 1, 1, 1), (3, 2))
PAD_MIXES = ((10,), (1, 9), (2, 8))


def create_mixes(
    signature_sets: list[list[Signature]], counts: Sequence[int]
) -> list[list[Signature]]:
    """Join the first signatures of each subject with those of the preceding subjects."""
    return [
        [
            signature
            for offset, count in enumerate(counts)
            for signature in signature_sets[index - offset][:count]
        ]
        for index in range(len(signature_sets))
    ]


def is_enrolled_from_files(signatures: list[Signature]) -> bool:
    return assess_quality(signatures).quality_grade is not None


def is_enrolled_at_pad(signatures: list[Signature]) -> bool:
    """Return whether the enrolment completes without a decision of the operator."""
    session = EnrolmentSession()
    remaining_signatures = iter(signatures)
    while not (session.is_complete or session.stop_reason):
        session.capture_sample(partial(next, remaining_signatures))
    return session.is_complete


def _print_row(label: str, cells: Sequence[object]) -> None:
    print(f"| {label} |", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    paths = list(map(Path, sys.argv[1:]))
    corpora = [
        [[sample.signature for sample in subject.genuine] for subject in read_corpus(path)]
        for path in paths
    ]
    _print_row("signatures", [path.stem for path in paths])
    _print_row("writers", [len(signature_sets) for signature_sets in corpora])
    for source, mixes, is_enrolled in (
        ("files", FILE_MIXES, is_enrolled_from_files),
        ("pad", PAD_MIXES, is_enrolled_at_pad),
    ):
        for counts in mixes:
            enrolled_counts = [
                sum(map(is_enrolled, create_mixes(signature_sets, counts)))
                for signature_sets in corpora
            ]
            _print_row(f"{source}, {' + '.join(map(str, counts))}", enrolled_counts)


if __name__ == "__main__":
    main()
