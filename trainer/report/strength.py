"""A likelihood ratio as a number and a verbal label, and the range that a calibration supports."""

import math
from dataclasses import dataclass
from typing import Literal

from edge.verification.calibration import MAX_LOG10_LR, Calibration, load_default_calibration
from edge.verification.decision import ComparisonDecision

# The example scale of the ENFSI Guideline for Evaluative Reporting in Forensic Science (2015), as
# (minimum ratio, label). The guideline has no label from 1 to 2; here it is "no support".
VERBAL_SCALE = (
    (1, "no support"),
    (2, "weak support"),
    (10, "moderate support"),
    (100, "moderately strong support"),
    (1_000, "strong support"),
    (10_000, "very strong support"),
    (1_000_000, "extremely strong support"),
)


@dataclass(frozen=True, slots=True)
class EvidenceStrength:
    """H1 is the hypothesis that the probe is genuine, and H2 that it is an imitation."""

    log10_lr: float

    @classmethod
    def from_decision(cls, decision: ComparisonDecision) -> EvidenceStrength:
        """`decision` must not be a retry, which has no score."""
        assert decision.log10_lr is not None
        return cls(decision.log10_lr)

    @property
    def ratio(self) -> float:
        """The ratio in favour of the likelier hypothesis, truncated to two significant digits."""
        exponent, fraction = divmod(abs(self.log10_lr), 1)
        leading_digits = math.floor(10 ** (fraction + 1) + 1e-9)
        return leading_digits * 10**exponent / 10

    @property
    def formatted_ratio(self) -> str:
        return f"{self.ratio:.1f}" if self.ratio < 10 else f"{self.ratio:,.0f}"

    @property
    def scale_index(self) -> int:
        return sum(self.ratio >= min_ratio for min_ratio, _ in VERBAL_SCALE) - 1

    @property
    def verbal_label(self) -> str:
        return VERBAL_SCALE[self.scale_index][1]

    @property
    def supported_hypothesis(self) -> Literal["H1", "H2"] | None:
        if self.scale_index == 0:
            return None
        return "H1" if self.log10_lr > 0 else "H2"

    @property
    def is_at_limit(self) -> bool:
        return abs(self.log10_lr) >= MAX_LOG10_LR


@dataclass(frozen=True, slots=True)
class CalibrationPopulation:
    description: str
    max_supported_ratio: int  # A larger ratio, for either hypothesis, is an extrapolation.
    limit_reason: str

    @property
    def max_verbal_label(self) -> str:
        """The strongest label whose whole range is at most `max_supported_ratio`."""
        labels = [
            label for min_ratio, label in VERBAL_SCALE if min_ratio < self.max_supported_ratio
        ]
        return labels[-1]


def describe_population(calibration: Calibration) -> CalibrationPopulation:
    default_calibration = load_default_calibration()
    if calibration == default_calibration:
        return CalibrationPopulation(
            description=(
                f"{default_calibration.population}, two public research corpora collected in Hong "
                "Kong and in Turkey: 134 writers, each with five references from one session, and "
                "2,010 genuine signatures and 1,740 skilled forgeries compared with those. They "
                "are not a sample of this case's signers, forgers or pads."
            ),
            max_supported_ratio=1_000,
            limit_reason=(
                "some 2,000 trials of each kind cannot show that an error is much rarer than one "
                "in a thousand"
            ),
        )
    return CalibrationPopulation(
        description=(
            f"the operator's own corpus, “{calibration.population}”, starting from constants "
            f"fitted on {default_calibration.population}; a method that the corpus did not improve "
            "keeps its earlier ones. Ask the operator how many writers and skilled forgeries it "
            "contains."
        ),
        max_supported_ratio=100,
        limit_reason=(
            "the size of the operator's corpus is not recorded, and N trials of each kind cannot "
            "support a ratio above N"
        ),
    )
