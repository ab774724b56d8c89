from copy import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.common.serialisation import serialise_value
from edge.enrolment.templates import create_template_model
from edge.errors import CorruptModelError
from edge.features.quantisation import QuantisedTrace
from edge.scoring.model import MODEL_FORMAT, UserModel
from edge.scoring.scorer import Scorer
from edge.verification.settings import FleetSettings
from edge.verification.verifier import verify_probe


@pytest.fixture(scope="module")
def exact_model(references):
    return create_template_model(references)


@pytest.fixture(scope="module")
def stored_model(exact_model):
    return UserModel.from_bytes(exact_model.to_bytes())


@given(st.data())
def test_truncated_model_is_rejected(model, data):
    length = data.draw(st.integers(0, len(model) - 1))

    with pytest.raises(CorruptModelError):
        UserModel.from_bytes(model[:length])


@given(st.data())
def test_model_with_changed_byte_is_rejected(model, data):
    corrupt_model = bytearray(model)
    corrupt_model[data.draw(st.integers(0, len(model) - 1))] ^= 0x55

    with pytest.raises(CorruptModelError):
        UserModel.from_bytes(bytes(corrupt_model))


def test_template_with_inconsistent_shapes_is_rejected(exact_model):
    template = QuantisedTrace.from_trace(exact_model.templates[0])
    payload = serialise_value((exact_model, [replace(template, down=template.down[:-1])]))

    with pytest.raises(CorruptModelError, match="differ in size"):
        UserModel.from_bytes(bytes([MODEL_FORMAT]) + payload)


def test_serialisation_preserves_templates_within_quantisation_error(exact_model, stored_model):
    for exact, stored in zip(exact_model.templates, stored_model.templates, strict=True):
        np.testing.assert_allclose(stored.xy, exact.xy, atol=3e-5)
        np.testing.assert_allclose(stored.pressure, exact.pressure, atol=3e-5)
        assert stored.down.tolist() == exact.down.tolist()


def test_second_serialisation_gives_same_bytes(exact_model, stored_model):
    assert stored_model.to_bytes() == exact_model.to_bytes()


def test_quantisation_barely_changes_score(subject, exact_model, stored_model):
    probe = subject.generate_genuine(5)

    exact = verify_probe(Scorer(exact_model), FleetSettings(), "ada", probe).verdict
    stored = verify_probe(Scorer(stored_model), FleetSettings(), "ada", probe).verdict

    assert stored.log10_lr == pytest.approx(exact.log10_lr, abs=0.03)


def test_trained_model_is_under_64_kb(model):
    assert len(model) < 64_000
