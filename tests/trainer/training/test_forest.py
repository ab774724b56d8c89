from typing import NamedTuple

import numpy as np
import onnx
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from edge.enrolment.templates import normalise_references
from edge.features.feature_sets import ASF_PRESETS, FEATURE_SETS, extract_feature_sets
from edge.features.preprocessing import preprocess_signature
from edge.scoring.forest import Forest, ForestSession
from trainer.training.forest import export_forest, fit_forest
from trainer.training.model import build_training_features

ASF = ASF_PRESETS["dutch"]
MAX_OPSETS = {"": 17, "ai.onnx.ml": 3}


class ForestCase(NamedTuple):
    feature_set: str
    training_rows: np.ndarray
    regressor: RandomForestRegressor
    exported_forest: Forest


@pytest.fixture(scope="module", params=FEATURE_SETS)
def forest_case(request, references):
    feature_set = request.param
    normalisation, traces = normalise_references(references)
    positive_sets, negative_sets = build_training_features(normalisation, traces, [], ASF)
    positive_rows = positive_sets[feature_set]
    negative_rows = negative_sets[feature_set]
    regressor = fit_forest(positive_rows, negative_rows)
    pressure_columns = np.zeros(positive_rows.shape[1], bool)
    exported_forest = export_forest(regressor, positive_rows, negative_rows, pressure_columns)
    return ForestCase(feature_set, np.r_[positive_rows, negative_rows], regressor, exported_forest)


def test_onnx_predictions_match_scikit_learn(subject, forest_case):
    probes = [subject.generate_genuine(index) for index in range(5, 15)]
    probes += [subject.generate_forgery(index) for index in range(5, 15)]
    probe_rows = [
        extract_feature_sets(preprocess_signature(probe), ASF)[forest_case.feature_set]
        for probe in probes
    ]
    rows = np.r_[forest_case.training_rows, probe_rows]

    probabilities = list(map(ForestSession(forest_case.exported_forest).predict_probability, rows))

    np.testing.assert_allclose(probabilities, forest_case.regressor.predict(rows), atol=1e-5)
    assert np.ptp(probabilities) > 0.5


def test_forest_has_500_trees_that_sample_square_root_of_features(forest_case):
    trees = forest_case.regressor.estimators_
    column_count = forest_case.training_rows.shape[1]

    assert len(trees) == 500
    assert trees[0].max_features_ == int(np.sqrt(column_count))


def test_export_uses_pinned_onnx_versions(forest_case):
    onnx_model = onnx.load_from_string(forest_case.exported_forest.onnx.tobytes())

    assert onnx_model.ir_version == 8
    assert all(opset.version <= MAX_OPSETS[opset.domain] for opset in onnx_model.opset_import)


def test_regression_tree_on_binary_labels_equals_gini_tree():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 5))
    labels = rng.random(200) < 0.3
    options = {"max_depth": 3, "random_state": 0}

    np.testing.assert_allclose(
        DecisionTreeRegressor(**options).fit(rows, labels).predict(rows),
        DecisionTreeClassifier(**options).fit(rows, labels).predict_proba(rows)[:, 1],
    )
