"""The constants that map each method's terms to a log10 likelihood ratio."""

from functools import cache
from importlib.resources import files

import msgspec

from edge.errors import CalibrationError
from edge.methods import get_term_names

MAX_LOG10_LR = 6.0  # no corpus of a few thousand signatures supports a larger ratio
DEFAULT_CALIBRATION_FILE = "calibration.json"


class MethodCalibration(msgspec.Struct, frozen=True, omit_defaults=True):
    """One method's constants, for comparisons either with or without pressure."""

    offset: float
    weights: dict[str, float]  # by term; never negative
    parameters: dict[str, float] = {}
    per_user: dict[str, dict[str, float]] = {}  # `parameters` tuned on one user's forgeries

    def get_parameters(self, user: str) -> dict[str, float]:
        return self.per_user.get(user, self.parameters)

    def compute_log10_lr(self, terms: dict[str, float]) -> float:
        weighted_sum = sum(self.weights[name] * value for name, value in terms.items())
        return max(min(self.offset - weighted_sum, MAX_LOG10_LR), -MAX_LOG10_LR)


class Calibration(msgspec.Struct, frozen=True):
    population: str  # describes the corpora that it was fitted on
    asf: tuple[str, ...]  # the time functions that new ASF forests are fitted to
    with_pressure: dict[str, MethodCalibration]
    without_pressure: dict[str, MethodCalibration]

    def get_method_calibration(self, method: str, pressure: bool) -> MethodCalibration:
        """Raise CalibrationError unless `method` has a weight for exactly its own terms."""
        methods = self.with_pressure if pressure else self.without_pressure
        if method not in methods:
            raise CalibrationError(
                f"the method {method} has no calibration", "run `padsign calibrate`"
            )
        term_names = get_term_names(method, pressure=pressure)
        weighted_names = methods[method].weights.keys()
        if weighted_names != term_names:
            raise CalibrationError(
                f"the calibration of the method {method} does not match this padsign (unknown "
                f"terms: {sorted(weighted_names - term_names)}; terms without a weight: "
                f"{sorted(term_names - weighted_names)})",
                "use the padsign that fitted it, or run `padsign settings --reset-calibration`",
            )
        return methods[method]


@cache
def load_default_calibration() -> Calibration:
    data = files(__package__).joinpath(DEFAULT_CALIBRATION_FILE).read_bytes()
    return msgspec.json.decode(data, type=Calibration)
