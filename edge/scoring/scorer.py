"""Compute the comparison scores of a probe against one user's model."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from edge.common.serialisation import deserialise_value
from edge.errors import CorruptModelError, PadsignError
from edge.features.feature_sets import (
    extract_feature_sets,
    extract_global_features,
    get_pressure_column_mask,
)
from edge.features.preprocessing import Trace, preprocess_signature
from edge.features.replay_detection import compute_replay_descriptor
from edge.features.segments import SegmentFeatures, extract_segment_features
from edge.scoring.baseline import BaselineComparator
from edge.scoring.dtw_comparator import DtwComparator
from edge.scoring.forest import ForestSession
from edge.scoring.model import GmmHmmModel, UserModel
from edge.signature import Float64Array, Signature

_MIN_PROBABILITY_RANGE = 0.01  # limits the gain of the correction for imputation bias


class CorruptTemplateError(PadsignError):
    code = "corrupt_template"

    def __init__(self) -> None:
        super().__init__("an adapted template is corrupt", "run `padsign-edge revert USER`")


class ComparisonScores(Mapping[str, float]):
    """The immutable scores of one probe. All are finite, or construction fails.

    The scores of a source have keys `source.name`, such as `match.shape`. These are always present:

    - `pressure`, `same_size`, `same_pad`: 1 or 0. Whether probe and references both have pressure,
      whether their sizes are comparable, and whether their pressure levels are.
    - `references`: the number of reference signatures.
    - `templates_only`: 1 for an untrained model, whose only sources are `match` and `dtw`.
    """

    def __init__(self, scores: Mapping[str, float], trace: Trace) -> None:
        if not all(map(math.isfinite, scores.values())):
            raise CorruptModelError("it gives a score that is not a finite number")
        self._scores = dict(scores)
        self._trace = trace

    @property
    def trace(self) -> Trace:
        """The normalised probe. It has pressure only if the comparison used pressure."""
        return self._trace

    @cached_property
    def replay_descriptor(self) -> Float64Array:
        return compute_replay_descriptor(self._trace)

    def __getitem__(self, key: str) -> float:
        return self._scores[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    def __or__(self, overrides: Mapping[str, float]) -> ComparisonScores:
        return ComparisonScores({**self._scores, **overrides}, self._trace)


class ScoreProvider(Protocol):
    """What `verify_probe` needs of a scorer."""

    @property
    def is_trained(self) -> bool: ...

    def compute_scores(self, probe: Signature, sources: Iterable[str], /) -> ComparisonScores: ...


class Scorer:
    """A user's model with its ONNX sessions and comparators. It takes about 3 MB."""

    def __init__(self, model: UserModel, adapted_templates: Sequence[Trace] = ()) -> None:
        self.model = model
        self.forest_sessions = {
            feature_set: ForestSession(forest) for feature_set, forest in model.forests.items()
        }
        self._adapted_templates = adapted_templates
        self._dtw_comparators: dict[bool, DtwComparator] = {}
        self._baseline_comparators: dict[bool, BaselineComparator] = {}
        # A terminal builds the scorer while the user signs, so this costs no latency.
        self.get_dtw_comparator(has_pressure=model.with_pressure is not None)

    @property
    def is_trained(self) -> bool:
        return bool(self.model.forests)

    @cached_property
    def replay_descriptors(self) -> list[Float64Array]:
        """Those of the user's reference signatures, current and retired."""
        current_descriptors = map(compute_replay_descriptor, self.model.templates)
        return [*current_descriptors, *self.model.retired_replay_descriptors]

    def compute_scores(
        self, probe: Signature, sources: Iterable[str] | None = None
    ) -> ComparisonScores:
        """Run `sources`, or by default all that the model has, which serves any method.

        The sources are `match`, `dtw`, `gmm`, `hmm`, `forest.FEATURE_SET` and `gate.FEATURE_SET`.
        Raises AcquisitionError if `probe` is unusable.
        """
        comparison = _ProbeComparison(self, probe)
        normalisation = self.model.normalisation
        scores = {
            "pressure": float(comparison.has_pressure),
            "references": len(self.model.templates),
            "templates_only": float(not self.is_trained),
            "same_size": float(normalisation.is_size_comparable(probe)),
            "same_pad": float(normalisation.is_pressure_comparable(probe)),
        }
        for source in comparison.list_sources() if sources is None else sources:
            scores |= comparison.run_source(source)
        return ComparisonScores(scores, comparison.trace)

    def get_dtw_comparator(self, has_pressure: bool) -> DtwComparator:
        if has_pressure not in self._dtw_comparators:
            templates = self._select_templates(has_pressure)
            self._dtw_comparators[has_pressure] = DtwComparator(templates)
        return self._dtw_comparators[has_pressure]

    def get_baseline_comparator(self, has_pressure: bool) -> BaselineComparator:
        if has_pressure not in self._baseline_comparators:
            templates = self._select_templates(has_pressure)
            self._baseline_comparators[has_pressure] = BaselineComparator(templates)
        return self._baseline_comparators[has_pressure]

    def _select_templates(self, has_pressure: bool) -> list[Trace]:
        templates = [*self.model.templates, *self._adapted_templates]
        if has_pressure:
            return [template for template in templates if template.pressure is not None]
        return [template.drop_pressure() for template in templates]


@dataclass(frozen=True, slots=True, eq=False)
class PrecomputedScorer:
    """Supplies one probe's `scores` to `verify_probe`, for a caller that tries several methods."""

    scores: ComparisonScores

    @property
    def is_trained(self) -> bool:
        return not self.scores["templates_only"]

    def compute_scores(self, _probe: Signature, _sources: Iterable[str], /) -> ComparisonScores:
        return self.scores


def load_scorer(model: bytes, adapted_templates: Sequence[bytes] = ()) -> Scorer:
    """Build a scorer from a serialised model and serialised templates."""
    try:
        traces = [deserialise_value(template, Trace) for template in adapted_templates]
    except ValueError:
        raise CorruptTemplateError from None
    return Scorer(UserModel.from_bytes(model), traces)


class ScorerCache:
    """Holds the last scorer. Its key is the model's bytes, so an update cannot leave it stale."""

    def __init__(self) -> None:
        self._scorers: dict[tuple[bytes, tuple[bytes, ...]], Scorer] = {}

    def get_scorer(self, model: bytes, adapted_templates: tuple[bytes, ...] = ()) -> Scorer:
        key = (model, adapted_templates)
        scorer = self._scorers.get(key)
        if scorer is None:
            self.release_scorer()  # first, so that two models are never cached at once
            scorer = load_scorer(model, adapted_templates)
            self._scorers[key] = scorer
        return scorer

    def release_scorer(self) -> None:
        self._scorers.clear()


class _ProbeComparison:
    """The score sources for one probe, with the features that several of them share."""

    def __init__(self, scorer: Scorer, probe: Signature) -> None:
        model = scorer.model
        trace = model.normalisation.normalise_trace(probe, preprocess_signature(probe))
        pressure_variant = model.with_pressure if trace.pressure is not None else None
        self.has_pressure = pressure_variant is not None
        self.trace = trace if self.has_pressure else trace.drop_pressure()
        self._scorer = scorer
        self._variant = pressure_variant or model.without_pressure

    def list_sources(self) -> list[str]:
        sources = ["match", "dtw"]
        if self._variant.gmm_hmm:
            sources += ["gmm", "hmm"]
        sources += [f"forest.{feature_set}" for feature_set in self._scorer.model.forests]
        sources += [f"gate.{feature_set}" for feature_set in self._variant.preclassifiers]
        return sources

    def run_source(self, source: str) -> dict[str, float]:
        match source.split("."):
            case ["match"]:
                comparator = self._scorer.get_dtw_comparator(self.has_pressure)
                measures = comparator.compare_probe(self.trace, self._variant.variation)
                return {f"match.{name}": value for name, value in measures.items()}
            case ["dtw"]:
                baseline = self._scorer.get_baseline_comparator(self.has_pressure)
                return {"dtw.distance": baseline.compute_distance(self.trace)}
            case ["gmm"]:
                return self._compute_gmm_scores()
            case ["hmm"]:
                return self._compute_hmm_scores()
            case ["forest", feature_set]:
                return {source: self._compute_forest_probability(feature_set)}
            case ["gate", feature_set]:
                preclassifier = self._variant.preclassifiers[feature_set]
                features = self._get_features(feature_set)
                return {source: preclassifier.compute_squared_distance(features)}
        raise ValueError(f"unknown score source {source!r}")

    def _compute_forest_probability(self, feature_set: str) -> float:
        """Impute the pressure features if the probe lacks them, and remove the resulting bias."""
        model = self._scorer.model
        forest = model.forests[feature_set]
        features = self._get_features(feature_set)
        bias = 0.0
        if model.with_pressure and not self.has_pressure:
            pressure_columns = get_pressure_column_mask(feature_set, model.asf, len(features))
            features = features.copy()
            features[pressure_columns] = forest.mean_pressure_features
            bias = forest.imputation_bias
        probability = self._scorer.forest_sessions[feature_set].predict_probability(features)
        return max(probability - bias, 0.0) / max(1 - bias, _MIN_PROBABILITY_RANGE)

    def _compute_gmm_scores(self) -> dict[str, float]:
        """The margin is the log likelihood minus that of the least likely reference."""
        gmm_hmm = self._get_gmm_hmm()
        features = self._segment_features.global_features
        log_likelihood = float(gmm_hmm.gmm.compute_log_likelihood(features[None])[0])
        return {"gmm.margin": log_likelihood - gmm_hmm.min_gmm_log_likelihood}

    def _compute_hmm_scores(self) -> dict[str, float]:
        """The length is the log of the segment count divided by the shortest reference's."""
        gmm_hmm = self._get_gmm_hmm()
        symbols = gmm_hmm.codebook.quantise_rows(self._segment_features.segments)
        log_likelihood = gmm_hmm.hmm.compute_log_likelihood(symbols)
        return {
            "hmm.margin": log_likelihood - gmm_hmm.min_hmm_log_likelihood,
            "hmm.length": math.log(len(symbols) / gmm_hmm.min_segment_count),
        }

    def _get_gmm_hmm(self) -> GmmHmmModel:
        if self._variant.gmm_hmm is None:
            raise CorruptModelError("it has no GMM and no HMM")
        return self._variant.gmm_hmm

    def _get_features(self, feature_set: str) -> Float64Array:
        if feature_set == "gf":  # needs no wavelet transform
            return extract_global_features(self.trace)
        return self._feature_sets[feature_set]

    @cached_property
    def _feature_sets(self) -> dict[str, Float64Array]:
        return extract_feature_sets(self.trace, self._scorer.model.asf)

    @cached_property
    def _segment_features(self) -> SegmentFeatures:
        return extract_segment_features(self.trace)
