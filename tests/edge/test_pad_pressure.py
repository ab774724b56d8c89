"""A capture without pressure is a retry only if the pad measures pressure."""

from copy import replace

import numpy as np
import pytest

from edge.embedded import Terminal
from edge.pad import EmulatedPad, MissingPressureError, Pad
from edge.service import messages
from firmware_bridge.pads.hid_pen import HidPenEmulator
from trainer.synthetic import SyntheticSubject

VARYING_PRESSURE = SyntheticSubject(1).generate_genuine(5)
NO_PRESSURE = replace(VARYING_PRESSURE, pressure=None)
CONSTANT_PRESSURE = replace(VARYING_PRESSURE, pressure=np.full(VARYING_PRESSURE.point_count, 100.0))


def capture_last_signature(driver, signatures, options=""):
    with EmulatedPad(driver, paced=False) as emulated, Pad(emulated.spec + options) as pad:
        for signature in signatures:
            captured = pad.capture(on_ready=lambda signature=signature: emulated.play(signature))
    return captured


@pytest.mark.parametrize("signature", [NO_PRESSURE, CONSTANT_PRESSURE], ids=["absent", "constant"])
@pytest.mark.parametrize("driver", ["hid", "stu", "stu-serial", "epad", "isdv4"])
def test_pad_that_declares_pressure_rejects_capture_without_it(driver, signature):
    with pytest.raises(MissingPressureError):
        capture_last_signature(driver, [signature])


@pytest.mark.parametrize("driver", ["topaz", "topaz-hid", "line"])
def test_pad_that_never_varies_pressure_returns_capture(driver):
    assert not capture_last_signature(driver, [NO_PRESSURE, CONSTANT_PRESSURE]).has_pressure


@pytest.mark.parametrize("driver", ["topaz", "topaz-hid", "line"])
def test_pad_that_has_sent_pressure_rejects_capture_without_it(driver):
    with pytest.raises(MissingPressureError):
        capture_last_signature(driver, [VARYING_PRESSURE, NO_PRESSURE])


def test_hid_pen_without_pressure_field_returns_capture(monkeypatch):
    descriptor = HidPenEmulator.descriptor.replace(b"\x09\x30\x26", b"\x09\x3d\x26")  # X tilt
    monkeypatch.setattr(HidPenEmulator, "descriptor", descriptor)

    assert capture_last_signature("hid", [VARYING_PRESSURE]).pressure is None


def test_pressure_off_option_overrides_declaration():
    assert capture_last_signature("hid", [CONSTANT_PRESSURE], ",pressure=off").pressure is None


def test_pressure_on_option_rejects_first_capture_without_it():
    with pytest.raises(MissingPressureError):
        capture_last_signature("topaz", [CONSTANT_PRESSURE], ",pressure=on")


def verify_on_new_terminal(deployment, driver, signatures, options=""):
    """Return the verdict and the retry reasons. Only the state directory outlives the call."""
    remaining_signatures = iter(signatures)
    retry_reasons = []
    with (
        EmulatedPad(driver, paced=False) as emulated,
        Pad(emulated.spec + options) as pad,
        Terminal(deployment.state_directory) as terminal,
    ):

        def on_event(event):
            if isinstance(event, messages.Ready):
                emulated.play(next(remaining_signatures))
            elif isinstance(event, messages.Retry):
                retry_reasons.extend(event.reasons)

        return terminal.verify("ada-lovelace", pad, on_event, tries=1), retry_reasons


def test_verification_without_pressure_is_retry_that_costs_no_attempt(deployment, subject):
    signatures = [CONSTANT_PRESSURE, subject.generate_genuine(6)]

    verdict, (retry_reason,) = verify_on_new_terminal(deployment, "hid", signatures)

    assert "no pen pressure" in retry_reason
    assert verdict.decision == "accept"


def test_first_capture_without_pressure_after_restart_is_retry(deployment, subject):
    verify_on_new_terminal(deployment, "topaz", [subject.generate_genuine(6)])
    signatures = [CONSTANT_PRESSURE, subject.generate_genuine(7)]

    _, (retry_reason,) = verify_on_new_terminal(deployment, "topaz", signatures)

    assert "no pen pressure" in retry_reason


def test_pressure_off_option_overrides_remembered_sensor(deployment, subject):
    verify_on_new_terminal(deployment, "topaz", [subject.generate_genuine(6)])

    _, retry_reasons = verify_on_new_terminal(
        deployment, "topaz", [CONSTANT_PRESSURE], ",pressure=off"
    )

    assert retry_reasons == []
