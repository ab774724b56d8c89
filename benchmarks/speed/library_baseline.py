"""A baseline that evaluates padsign's models with the standard libraries for them.

The forests and the GMM run in scikit-learn, the HMM in hmmlearn, the codebook in SciPy, and DTW in
dtaidistance's C code. The file reader, the features and the encoder are padsign's, so their
optimisations help the baseline too. As a process, it prints one line of JSON for each file:

    python -m benchmarks.speed.library_baseline MODEL FILE...

`benchmarks.speed.library_baseline_fit.save_library_baseline` writes MODEL.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from dtaidistance import dtw_cc
from scipy.cluster.vq import vq

from edge.features.feature_sets import extract_feature_sets
from edge.features.segments import extract_segment_features
from edge.formats import read_signature
from edge.scoring import affine_alignment, dtw_comparator
from edge.scoring.dtw import WarpingPath
from edge.scoring.model import GmmHmmModel, UserModel
from edge.scoring.scorer import Scorer
from edge.signature import Float64Array
from edge.verification.decision import ComparisonDecision, make_decision
from edge.verification.settings import FleetSettings


@dataclass(frozen=True, slots=True)
class LibraryBaseline:
    """Supports only signatures with pressure."""

    template_scorer: Scorer
    asf: tuple[str, ...]
    gmm_hmm_model: GmmHmmModel
    forests: dict[str, Any]
    gmm: Any
    hmm: Any

    @classmethod
    def from_file(cls, path: Path) -> LibraryBaseline:
        template_model, *other_fields = joblib.load(path)
        with _patch_dtw():
            return cls(Scorer(UserModel.from_bytes(template_model)), *other_fields)

    def verify_file(self, path: Path) -> ComparisonDecision:
        with _patch_dtw():
            dtw_scores = self.template_scorer.compute_scores(
                read_signature(path), sources=["match"]
            )
        scores = dict(dtw_scores)
        for name, features in extract_feature_sets(dtw_scores.trace, self.asf).items():
            scores[f"forest.{name}"] = self.forests[name].predict_proba(features[None])[0, 1]
        segment_features = extract_segment_features(dtw_scores.trace)
        codebook = self.gmm_hmm_model.codebook
        symbols = vq(segment_features.segments / codebook.scale, codebook.centres)[0]
        gmm_log_likelihood = self.gmm.score(segment_features.global_features[None])
        hmm_log_likelihood = self.hmm.score(symbols[:, None])
        scores["gmm.margin"] = gmm_log_likelihood - self.gmm_hmm_model.min_gmm_log_likelihood
        scores["hmm.margin"] = hmm_log_likelihood - self.gmm_hmm_model.min_hmm_log_likelihood
        scores["templates_only"] = 0.0
        return make_decision(scores, FleetSettings(), "user")


@contextmanager
def _patch_dtw() -> Iterator[None]:
    """Make the DTW comparator use dtaidistance for the duration of the block."""
    modules: list[Any] = [dtw_comparator, affine_alignment]
    original_function = modules[0].compute_warping_paths
    for module in modules:
        module.compute_warping_paths = _compute_library_warping_paths
    try:
        yield
    finally:
        for module in modules:
            module.compute_warping_paths = original_function


def _compute_library_warping_paths(
    probe: Float64Array, references: Sequence[Float64Array], penalty: float
) -> list[WarpingPath]:
    paths = []
    for reference in references:
        index_pairs, cost = dtw_cc.warping_path_ndim(
            np.ascontiguousarray(probe, np.float64),
            np.ascontiguousarray(reference, np.float64),
            probe.shape[1],
            include_distance=True,
            penalty=penalty,
            inner_dist="euclidean",
        )
        paths.append(WarpingPath(cost / (len(probe) + len(reference)), *np.array(index_pairs).T))
    return paths


def main(model_path: str, *probe_paths: str) -> None:
    baseline = LibraryBaseline.from_file(Path(model_path))
    for probe_path in probe_paths:
        result = baseline.verify_file(Path(probe_path))
        record = {"file": probe_path, "decision": result.decision, "log10_lr": result.log10_lr}
        print(json.dumps(record), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
