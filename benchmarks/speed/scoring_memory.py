"""The memory of a process that only reads signature files and verifies them."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.context import BenchmarkContext
from benchmarks.speed.measurement import Measurement
from benchmarks.speed.verification import create_long_subject, extend_to_max_duration
from edge.formats import read_signature, write_signature


def measure_scoring_memory(context: BenchmarkContext) -> Iterator[Measurement]:
    if sys.platform != "linux":
        return
    directory = context.temporary_directory
    arguments = []
    for subject in context.synthetic_subjects:
        model_path = directory / f"{subject.name}.model"
        model_path.write_bytes(subject.model)
        arguments += [model_path, subject.genuine_paths[0]]
    yield from _measure_process("typical signatures", arguments)

    subject = context.synthetic_subjects[0]
    long_model_path = directory / "long.model"
    long_model_path.write_bytes(create_long_subject(subject).model)
    long_probe_path = directory / "long.csv"
    long_probe = extend_to_max_duration(read_signature(subject.genuine_paths[0]))
    write_signature(long_probe_path, long_probe)
    yield from _measure_process("the longest", [*arguments, long_model_path, long_probe_path])


def _measure_process(label: str, arguments: list[Path]) -> Iterator[Measurement]:
    """`arguments` alternate between the path of a model and the path of a probe."""
    argv = [sys.executable, "-m", "benchmarks.speed.scoring_process", *map(str, arguments)]
    status_text = subprocess.check_output(argv, text=True)
    sizes_kib = dict(line.split()[:2] for line in status_text.splitlines() if line.endswith("kB"))
    peak_mb = int(sizes_kib["VmHWM:"]) * 1024 / 1e6
    library_mb = int(sizes_kib["RssFile:"]) * 1024 / 1e6
    yield Measurement(f"peak memory of scoring alone, {label}", peak_mb, "MB")
    yield Measurement(f"the same less shared libraries, {label}", peak_mb - library_mb, "MB")
