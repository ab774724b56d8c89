"""The size of one user's model, and the time to load it."""

from collections.abc import Iterator
from functools import partial

from benchmarks.speed.context import BenchmarkContext
from benchmarks.speed.measurement import Measurement, measure_cpu_ms
from benchmarks.speed.verification import create_scorer


def measure_models(context: BenchmarkContext) -> Iterator[Measurement]:
    models = []
    for corpus, subjects in context.subjects_by_corpus.items():
        corpus_models = [subject.model for subject in subjects]
        max_size_kb = max(map(len, corpus_models)) / 1000
        yield Measurement(f"largest model, {corpus}", max_size_kb, "KB", target=64)
        models += corpus_models
    (load_ms,) = measure_cpu_ms([[partial(create_scorer, model)] for model in models])
    yield Measurement("loading a model", load_ms, "ms")
