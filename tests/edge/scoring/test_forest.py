from copy import replace

import numpy as np
import pytest

from edge.errors import AcquisitionError, CorruptModelError
from edge.scoring.forest import ForestSession
from edge.scoring.model import UserModel
from edge.scoring.scorer import Scorer


@pytest.fixture(scope="module")
def user_model(model):
    return UserModel.from_bytes(model)


def test_forest_that_fails_known_answer_test_is_rejected(user_model):
    forest = user_model.forests["asf"]
    corrupt_forest = replace(forest, expected_output=forest.expected_output + 0.01)

    with pytest.raises(CorruptModelError, match="known input"):
        Scorer(replace(user_model, forests={"asf": corrupt_forest}))


def test_forest_with_truncated_graph_is_rejected(user_model):
    forest = user_model.forests["asf"]
    corrupt_forest = replace(forest, onnx=forest.onnx[:-99])

    with pytest.raises(CorruptModelError, match="cannot run"):
        Scorer(replace(user_model, forests={"asf": corrupt_forest}))


def test_nan_features_raise_acquisition_error(user_model):
    with pytest.raises(AcquisitionError):
        ForestSession(user_model.forests["gf"]).predict_probability(np.full(6, np.nan))
