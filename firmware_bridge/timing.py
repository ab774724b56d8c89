"""Timestamps for pen samples: provisional ones on arrival, and regular ones after the capture."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.events import Fault, Key, Loss, PadEvent, PenSample
from firmware_bridge.signature import Float64Array, Int64Array

MIN_GAP_MS = 80.0  # a longer time without samples is a gap, and not a transport delay
_BURST_INTERVAL_MS = 0.5  # samples that are closer than this arrived in one read
_MAX_JITTER_MS = 25.0  # covers the 16 ms bursts of a USB serial adapter
_MIN_PERIOD_MS = 0.9
_DEFAULT_PERIOD_MS = 10.0


@dataclass(frozen=True, slots=True)
class TimestampedSample:
    sample: PenSample
    sequence_number: int  # counts lost samples too
    t_ms: float  # by the pad's clock if it has one, otherwise by arrival
    arrival_ms: float


TimedEvent = TimestampedSample | Loss | Fault | Key


class SampleTimestamper:
    """Timestamps each sample by `rate_hz` if given, else by the pad's clock, else by arrival."""

    def __init__(self, rate_hz: float | None) -> None:
        self._period_ms = 1000 / rate_hz if rate_hz else None
        self._previous: TimestampedSample | None = None
        self._lost_count = 0  # since the previous sample

    def add_timestamp(self, event: PadEvent, arrival_ms: float) -> TimedEvent:
        """Return a PenSample as a TimestampedSample, and any other event unchanged."""
        if isinstance(event, Loss):
            self._lost_count += event.report_count
        if not isinstance(event, PenSample):
            return event
        previous = self._previous or TimestampedSample(event, 0, 0.0, arrival_ms)
        sequence_step = 1 + self._lost_count
        self._lost_count = 0
        if self._period_ms:
            step_ms = sequence_step * self._period_ms
        else:
            step_ms = event.step_ms or max(0.0, arrival_ms - previous.arrival_ms)
        self._previous = TimestampedSample(
            event, previous.sequence_number + sequence_step, previous.t_ms + step_ms, arrival_ms
        )
        return self._previous


def compute_regular_times(
    samples: list[TimestampedSample],
) -> tuple[Float64Array, NDArray[np.bool_]]:
    """Put the pen-down samples on a regular clock that starts at 0.

    Return their times in ms, and whether each follows a gap within a stroke, both of shape
    (n_down,). Steps within a stroke are one period; pen-ups and gaps keep their duration.
    """
    t_ms = np.array([timestamped.t_ms for timestamped in samples])
    sequence_numbers = np.array([timestamped.sequence_number for timestamped in samples])
    is_down = np.array([timestamped.sample.down for timestamped in samples])
    hover_counts = np.cumsum(~is_down)

    # Only the last sample of a burst has an accurate time; the others were buffered until then.
    burst_ends = np.flatnonzero(np.append(np.diff(t_ms) > _BURST_INTERVAL_MS, True))
    is_within_stroke = (np.diff(hover_counts[burst_ends]) == 0) & is_down[burst_ends[:-1]]
    period_ms = _estimate_period_ms(
        t_ms[burst_ends], sequence_numbers[burst_ends], is_within_stroke
    )
    sample_burst_ends = burst_ends[np.searchsorted(burst_ends, np.arange(len(t_ms)))]
    buffered_ms = (sequence_numbers[sample_burst_ends] - sequence_numbers) * period_ms
    sent_ms = (t_ms[sample_burst_ends] - buffered_ms)[is_down]

    # Hover samples may have another rate, so a pen-up counts as one tick whatever its length.
    follows_pen_up = np.append(True, np.diff(hover_counts[is_down]) > 0)
    sequence_steps = np.diff(sequence_numbers[is_down], prepend=0)
    ticks = np.cumsum(np.where(follows_pen_up, 1, sequence_steps))

    # A sample's delay is its time minus its time on an uninterrupted regular clock. Queueing raises
    # the delay temporarily and a real gap raises it permanently, so take the suffix minimum.
    delay_ms = np.minimum.accumulate((sent_ms - ticks * period_ms)[::-1])[::-1]
    follows_gap = np.append(False, np.diff(delay_ms) > MIN_GAP_MS) & ~follows_pen_up
    starts_run = follows_pen_up | follows_gap
    run_indices = np.cumsum(starts_run) - 1
    regular_ms = ticks * period_ms + delay_ms[np.flatnonzero(starts_run)][run_indices]
    return regular_ms - regular_ms[0], follows_gap


def _estimate_period_ms(
    t_ms: Float64Array, sequence_numbers: Int64Array, is_within_stroke: NDArray[np.bool_]
) -> float:
    """Fit one least-squares slope through all runs of steps that have no pen-up and no gap.

    t_ms, sequence_numbers: shape (n,). is_within_stroke: shape (n - 1,), one for each step.
    """
    if not is_within_stroke.any():
        return _DEFAULT_PERIOD_MS
    steps_ms = np.diff(t_ms)
    sequence_steps = np.diff(sequence_numbers)
    # np.median would import numpy.ma.
    sorted_ms = np.sort((steps_ms / sequence_steps)[is_within_stroke])
    median_ms = (sorted_ms[(len(sorted_ms) - 1) // 2] + sorted_ms[len(sorted_ms) // 2]) / 2
    is_regular = is_within_stroke & (np.abs(steps_ms - sequence_steps * median_ms) < _MAX_JITTER_MS)
    if not is_regular.any():
        return _DEFAULT_PERIOD_MS
    run_indices = np.cumsum(np.append(False, ~is_regular))
    run_means = np.bincount(run_indices, sequence_numbers) / np.bincount(run_indices)
    offsets = sequence_numbers - run_means[run_indices]
    period_ms = float(offsets @ t_ms / (offsets @ offsets))
    return period_ms if _MIN_PERIOD_MS <= period_ms <= MIN_GAP_MS else _DEFAULT_PERIOD_MS
