"""A calibration must weight exactly the terms of its method."""

from copy import replace

import pytest

from edge.errors import CalibrationError
from edge.scoring.scorer import load_scorer
from edge.verification.calibration import load_default_calibration
from edge.verification.settings import FleetSettings
from edge.verification.verifier import verify_probe
from trainer.workspace.database import Workspace


def create_calibration(fused_weights):
    default = load_default_calibration()
    fused = replace(default.with_pressure["fused"], weights=fused_weights)
    return replace(default, with_pressure=default.with_pressure | {"fused": fused})


DEFAULT_WEIGHTS = load_default_calibration().with_pressure["fused"].weights
WITH_UNKNOWN_TERM = create_calibration(DEFAULT_WEIGHTS | {"tremor": 1.0})
WITH_MISSING_TERM = create_calibration(
    {name: weight for name, weight in DEFAULT_WEIGHTS.items() if name != "learnt"}
)


@pytest.mark.parametrize(
    ("calibration", "term"), [(WITH_UNKNOWN_TERM, "tremor"), (WITH_MISSING_TERM, "learnt")]
)
def test_mismatched_term_raises_error_that_names_it(model, subject, calibration, term):
    settings = FleetSettings(custom_calibration=calibration)

    with pytest.raises(CalibrationError, match=term):
        verify_probe(load_scorer(model), settings, "ada", subject.generate_genuine(5))


def test_terminal_keeps_its_settings_if_update_has_unknown_term(deployment, subject):
    with Workspace(deployment.workspace_directory) as workspace:
        workspace.update_settings(custom_calibration=WITH_UNKNOWN_TERM)
    deployment.run_trainer("push", deployment.drive_directory)

    result = deployment.run_edge("update", deployment.drive_directory)

    verdict = deployment.verify_signature("ada-lovelace", subject.generate_genuine(5))
    assert "calibration" in result.stderr
    assert verdict.decision == "accept"
