"""The administrator's settings for a whole fleet. Every update carries them."""

from collections.abc import Callable
from copy import replace

import msgspec

from edge.methods import DEFAULT_METHOD
from edge.verification.calibration import Calibration, MethodCalibration, load_default_calibration
from edge.verification.policy import DEFAULT_POLICY


class FleetSettings(msgspec.Struct, frozen=True):
    method: str = DEFAULT_METHOD
    policy: str = DEFAULT_POLICY
    # Template adaptation: whether probes accepted with a high score become additional templates.
    adaptation_enabled: bool = msgspec.field(name="refresh", default=False)
    custom_calibration: Calibration | None = msgspec.field(name="own_calibration", default=None)

    @property
    def calibration(self) -> Calibration:
        return self.custom_calibration or load_default_calibration()

    def filter_user_parameters(self, predicate: Callable[[str], bool]) -> FleetSettings:
        """Return a copy with only the per-user parameters whose user name passes `predicate`."""
        calibration = self.custom_calibration
        if calibration is None:
            return self
        filtered_calibration = replace(
            calibration,
            with_pressure=_filter_methods(calibration.with_pressure, predicate),
            without_pressure=_filter_methods(calibration.without_pressure, predicate),
        )
        return replace(self, custom_calibration=filtered_calibration)


def _filter_methods(
    methods: dict[str, MethodCalibration], predicate: Callable[[str], bool]
) -> dict[str, MethodCalibration]:
    filtered_methods = {}
    for method, calibration in methods.items():
        per_user = {
            user: parameters for user, parameters in calibration.per_user.items() if predicate(user)
        }
        filtered_methods[method] = replace(calibration, per_user=per_user)
    return filtered_methods
