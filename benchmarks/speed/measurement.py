"""One row of the speed benchmark's table, and the timing of competing implementations."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

type Workload = Callable[[], object]

TABLE_HEADINGS = ("what", "ours", "peer", "ratio", "target", "met")


@dataclass(frozen=True, slots=True)
class Measurement:
    """A lower `value` is always better."""

    label: str
    value: float
    unit: str
    baseline_value: float | None = None  # in `unit`
    baseline_name: str = ""
    target: float | None = None  # the maximum of `ratio`, or of `value` if there is no baseline

    @property
    def ratio(self) -> float | None:
        return None if self.baseline_value is None else self.value / self.baseline_value

    @property
    def is_target_met(self) -> bool | None:
        if self.target is None:
            return None
        compared_value = self.value if self.ratio is None else self.ratio
        return bool(compared_value <= self.target)

    def to_dict(self) -> dict[str, object]:
        return {
            "what": self.label,
            "ours": self.value,
            "unit": self.unit,
            "peer": self.baseline_value,
            "peer_name": self.baseline_name,
            "target": self.target,
            "ratio": self.ratio,
            "met": self.is_target_met,
        }

    def format_cells(self) -> list[str]:
        target_unit = self.unit if self.baseline_value is None else ""
        return [
            self.label,
            _format_value(self.value, self.unit),
            _format_value(self.baseline_value, f"{self.unit}, {self.baseline_name}"),
            _format_value(self.ratio),
            _format_value(self.target, target_unit),
            {True: "yes", False: "NO", None: ""}[self.is_target_met],
        ]


def _format_value(value: float | None, unit: str = "") -> str:
    if value is None:
        return ""
    rounded_value = float(f"{value:.3g}")
    return f"{rounded_value:g} {unit}".strip()


def measure_cpu_ms(cases: Sequence[Sequence[Workload]], round_count: int = 9) -> list[float]:
    """Return each implementation's CPU time: the mean over `cases` of the minimum over rounds.

    A case has one workload for each implementation. The implementations alternate, so that each
    starts with the CPU caches that another one left.
    """
    rounds = [
        [[_measure_once_ms(workload) for workload in case] for case in cases]
        for _ in range(round_count)
    ]
    return [
        fmean(
            min(times_ms[case_index][implementation_index] for times_ms in rounds)
            for case_index in range(len(cases))
        )
        for implementation_index in range(len(cases[0]))
    ]


def _measure_once_ms(workload: Workload) -> float:
    start_s = time.process_time()
    workload()
    return 1000 * (time.process_time() - start_s)
