"""Fit and save the models of the library baseline."""

from pathlib import Path
from typing import Any

import joblib
import numpy as np
from hmmlearn.hmm import CategoricalHMM
from sklearn.ensemble import RandomForestClassifier
from sklearn.mixture import GaussianMixture

from benchmarks.speed.context import BenchmarkSubject
from edge.enrolment.templates import create_template_model, normalise_references
from edge.scoring.gmm import Gmm
from edge.scoring.hmm import Hmm
from edge.scoring.model import UserModel
from edge.verification.calibration import load_default_calibration
from trainer.training.forest import TREE_COUNT
from trainer.training.model import build_training_features


def fit_library_forests(subject: BenchmarkSubject) -> dict[str, Any]:
    """Return a scikit-learn forest for each feature set, by the set's name."""
    mated_features, non_mated_features = build_training_features(
        *normalise_references(subject.references),
        subject.cohort_references,
        load_default_calibration().asf,
    )
    forests = {}
    for name, mated_rows in mated_features.items():
        non_mated_rows = non_mated_features[name]
        labels = [1] * len(mated_rows) + [0] * len(non_mated_rows)
        forest = RandomForestClassifier(TREE_COUNT, class_weight="balanced", random_state=0)
        forests[name] = forest.fit(np.r_[mated_rows, non_mated_rows], labels)
    return forests


def save_library_baseline(subject: BenchmarkSubject, path: Path) -> None:
    """The GMM, the codebook and the HMM get the parameters of `subject.model`."""
    model = UserModel.from_bytes(subject.model)
    assert model.with_pressure
    gmm_hmm_model = model.with_pressure.gmm_hmm
    assert gmm_hmm_model
    fields = (
        create_template_model(subject.references).to_bytes(),
        model.asf,
        gmm_hmm_model,
        fit_library_forests(subject),
        _convert_gmm(gmm_hmm_model.gmm),
        _convert_hmm(gmm_hmm_model.hmm),
    )
    joblib.dump(fields, path)


def _convert_gmm(gmm: Gmm) -> Any:
    library_gmm = GaussianMixture(len(gmm.weights), covariance_type="diag")
    library_gmm.weights_ = gmm.weights
    library_gmm.means_ = gmm.means
    library_gmm.covariances_ = gmm.variances
    library_gmm.precisions_cholesky_ = gmm.variances**-0.5
    return library_gmm


def _convert_hmm(hmm: Hmm) -> Any:
    state_count, symbol_count = hmm.log_emission.shape
    library_hmm = CategoricalHMM(state_count, n_features=symbol_count)
    library_hmm.startprob_ = np.eye(state_count)[0]
    library_hmm.transmat_ = np.diag(np.exp(hmm.log_stay)) + np.diag(np.exp(hmm.log_advance), 1)
    library_hmm.emissionprob_ = np.exp(hmm.log_emission)
    return library_hmm
