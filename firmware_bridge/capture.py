"""Detects the end of a signature and validates it. It does no I/O: the caller passes the time."""

from copy import replace
from dataclasses import dataclass

from firmware_bridge.errors import (
    CaptureFailure,
    InvalidCaptureError,
    PadCancelledError,
    ProtocolMismatchError,
)
from firmware_bridge.events import Button, Fault, Key, Loss
from firmware_bridge.preview import PreviewPoint, create_preview_point
from firmware_bridge.signature_builder import MIN_STROKE_JUMP_MM
from firmware_bridge.spec import PadOptions
from firmware_bridge.timing import MIN_GAP_MS, TimedEvent, TimestampedSample

_FAULT_RECOVERY_SAMPLE_COUNT = 10  # this many consecutive valid samples clear a fault


@dataclass(frozen=True, slots=True)
class CaptureLimits:
    """A "point" is a pen-down sample."""

    input_timeout_ms: float = 30_000  # until the first point
    # The pen-up that ends a signature. 5 of 2,876 genuine signatures in public corpora have a
    # longer one.
    pause_ms: float = 2_000
    pause_with_buttons_ms: float = 4_000  # long enough to reach the Clear button
    max_duration_ms: float = 60_000  # from the first point
    max_samples: int = 60_000  # including hover samples
    max_points: int = 20_000
    min_points: int = 8
    min_radius_mm: float = 2.0
    max_stationary_ms: float = 3_000  # a pen that stays within min_radius_mm longer is resting
    max_lost_fraction: float = 0.02
    max_consecutive_losses: int = 3
    # A first point this soon after a point from before the request continues that signature.
    continuation_window_ms: float = 1_000
    stale_loss_ms: float = 300  # a loss this long before the first point contained no points
    fault_timeout_ms: float = 1_000  # a fault that clears within this time was transient noise

    def apply_options(self, options: PadOptions) -> CaptureLimits:
        """Return a copy with the spec's `wait` and `pause` options applied."""
        limits = self
        if options.wait_s:
            limits = replace(limits, input_timeout_ms=options.wait_s * 1000)
        if options.pause_s:
            pause_ms = options.pause_s * 1000
            limits = replace(limits, pause_ms=pause_ms, pause_with_buttons_ms=pause_ms)
        return limits


class CaptureSession:
    """The state machine of one attempt to capture a signature.

    Call `feed_event` and `check_timeouts` until `end_key` is set. Key.OK means that the signature
    is complete, by a button or by a pause: call `get_validated_samples`. Key.CLEAR means that the
    signer wants to start again, in a new session.
    """

    def __init__(
        self,
        limits: CaptureLimits,
        now_ms: float,
        buttons: tuple[Button, ...] = (),
        previous_point: TimestampedSample | None = None,
    ) -> None:
        """`previous_point` is the last pen-down sample from before the request."""
        self.end_key: Key | None = None
        self._limits = limits
        self._start_ms = now_ms
        self._buttons = buttons
        self._pause_ms = limits.pause_with_buttons_ms if buttons else limits.pause_ms
        was_button_tap = previous_point and any(
            button.contains_sample(previous_point.sample) for button in buttons
        )
        self._previous_point = None if was_button_tap else previous_point

        self._samples: list[TimestampedSample] = []  # from the first point on
        self._points: list[TimestampedSample] = []  # the pen-down subset of _samples
        self._stroke_start_index = 0  # in _points
        self._previewed_point_count = 0
        self._stroke_start_sequence_numbers: set[int] = set()
        self._stationary_origin: TimestampedSample | None = None

        self._has_received_event = False
        self._lost_count = 0
        self._consecutive_lost_count = 0
        self._max_consecutive_lost_count = 0
        self._valid_sample_count = 0  # since the last loss or fault
        self._last_loss_ms = now_ms
        self._fault: Fault | None = None
        self._fault_start_ms = now_ms

    def feed_event(self, event: TimedEvent, now_ms: float) -> None:
        if isinstance(event, TimestampedSample):
            self._add_sample(event)
        elif isinstance(event, Key):
            self._handle_key(event)
        elif isinstance(event, Fault):
            self._record_fault(event, now_ms)
        elif self._has_received_event:  # otherwise the reports were lost before the request
            self._record_loss(event, now_ms)
        self._has_received_event = True

    def check_timeouts(self, now_ms: float) -> None:
        """Call this periodically: a pad may send no event after the last pen-up."""
        limits = self._limits
        if self.end_key:
            return
        if self._fault and now_ms - self._fault_start_ms > limits.fault_timeout_ms:
            raise self._create_fault_error(self._fault)
        if not self._points:
            if now_ms - self._start_ms > limits.input_timeout_ms:
                raise InvalidCaptureError(
                    CaptureFailure.TIMEOUT,
                    f"nobody signed within {limits.input_timeout_ms / 1000:g} s",
                    "ask again",
                )
        elif now_ms - self._points[-1].arrival_ms > self._pause_ms:
            self.end_key = Key.OK
        elif now_ms - self._points[0].arrival_ms > limits.max_duration_ms:
            raise self._create_too_long_error()

    def pop_preview_points(self) -> list[PreviewPoint]:
        """Return the points since the last call.

        The last point of an open stroke is withheld because a loss may still invalidate it, and
        so is a stroke that may still be a tap on a button.
        """
        end_index = len(self._points)
        if not self.end_key and self._stroke_start_index < end_index:
            is_on_button = self._find_button_under_stroke() is not None
            end_index = self._stroke_start_index if is_on_button else end_index - 1
        indices = range(self._previewed_point_count, end_index)
        self._previewed_point_count += len(indices)
        return [self._create_preview_point(index) for index in indices]

    def get_validated_samples(self) -> list[TimestampedSample]:
        """Return the signature's samples, or raise if they must not be scored."""
        if self._fault:
            raise self._create_fault_error(self._fault)
        self._check_losses()
        self._check_start_time()
        self._check_size()
        return self._samples

    def _check_losses(self) -> None:
        max_lost_count = max(1, self._limits.max_lost_fraction * len(self._samples))
        has_long_loss = self._max_consecutive_lost_count > self._limits.max_consecutive_losses
        if has_long_loss or self._lost_count > max_lost_count:
            raise InvalidCaptureError(
                CaptureFailure.REPORTS_LOST,
                f"{self._lost_count} reports from the pad were lost",
                "sign again, and if it happens again check the cable and that no other program "
                "reads the pad",
            )

    def _check_start_time(self) -> None:
        if self._previous_point is None:
            return
        first_point = self._points[0]
        interval_ms = max(
            first_point.t_ms - self._previous_point.t_ms,
            first_point.arrival_ms - self._previous_point.arrival_ms,
        )
        if interval_ms < self._limits.continuation_window_ms:
            raise InvalidCaptureError(
                CaptureFailure.STARTED_EARLY, "signing began before the pad was ready", "sign again"
            )

    def _check_size(self) -> None:
        origin = self._points[0].sample
        radius_mm = max(point.sample.compute_distance_mm(origin) for point in self._points)
        if len(self._points) < self._limits.min_points or radius_mm < self._limits.min_radius_mm:
            raise InvalidCaptureError(
                CaptureFailure.DOT_ONLY, "the pad got only a dot", "sign in full"
            )

    def _create_preview_point(self, index: int) -> PreviewPoint:
        point = self._points[index]
        preceding_point = self._points[index - 1]
        sample = point.sample
        follows_jump = (
            point.t_ms - preceding_point.t_ms > MIN_GAP_MS
            and sample.compute_distance_mm(preceding_point.sample) > MIN_STROKE_JUMP_MM
        )
        follows_pen_up = point.sequence_number in self._stroke_start_sequence_numbers
        starts_stroke = index == 0 or follows_pen_up or follows_jump
        return create_preview_point(sample.x, sample.y, sample.in_mm, starts_stroke)

    def _add_sample(self, timestamped: TimestampedSample) -> None:
        limits = self._limits
        is_down = timestamped.sample.down
        self._consecutive_lost_count = 0
        self._valid_sample_count += 1
        if self._valid_sample_count >= _FAULT_RECOVERY_SAMPLE_COUNT:
            self._fault = None
        if not self._points:
            self._discard_stale_losses(timestamped)
            if not is_down:
                return

        was_pen_lifted = self._points and not (is_down and self._samples[-1].sample.down)
        if was_pen_lifted and timestamped.t_ms - self._points[-1].t_ms > self._pause_ms:
            self.end_key = Key.OK
            return
        self._samples.append(timestamped)
        if is_down:
            self._points.append(timestamped)
            if was_pen_lifted:
                self._stroke_start_sequence_numbers.add(timestamped.sequence_number)
            self._check_pen_movement(timestamped)
        else:
            self._finish_stroke()
        if len(self._points) > limits.max_points or len(self._samples) > limits.max_samples:
            raise self._create_too_long_error()

    def _discard_stale_losses(self, timestamped: TimestampedSample) -> None:
        """Before the first point, discard the losses that cannot have contained any points."""
        is_loss_stale = timestamped.arrival_ms - self._last_loss_ms > self._limits.stale_loss_ms
        is_hovering = not timestamped.sample.down and self._valid_sample_count > 1
        if is_loss_stale or is_hovering:
            self._lost_count = 0
            self._max_consecutive_lost_count = 0

    def _check_pen_movement(self, point: TimestampedSample) -> None:
        origin = self._stationary_origin
        limits = self._limits
        if origin is None or point.sample.compute_distance_mm(origin.sample) > limits.min_radius_mm:
            self._stationary_origin = point
        elif point.t_ms - origin.t_ms > limits.max_stationary_ms:
            raise InvalidCaptureError(
                CaptureFailure.PEN_RESTING,
                "the pen is resting on the pad",
                "lift it and sign again",
            )

    def _finish_stroke(self) -> None:
        self._stationary_origin = None
        if button := self._find_button_under_stroke():
            self._drop_samples_from(self._points[self._stroke_start_index])
            self._handle_key(button.key)
        self._stroke_start_index = len(self._points)

    def _find_button_under_stroke(self) -> Button | None:
        """Return the button that contains every point of the open stroke, if there is one."""
        if not self._buttons or self._stroke_start_index >= len(self._points):
            return None
        stroke = self._points[self._stroke_start_index :]
        for button in self._buttons:
            if all(button.contains_sample(point.sample) for point in stroke):
                return button
        return None

    def _handle_key(self, key: Key) -> None:
        if key is Key.CANCEL:
            raise PadCancelledError("the signer pressed Cancel on the pad")
        if key is Key.CLEAR or self._points:  # OK before the first point is ignored
            self.end_key = key

    def _record_fault(self, fault: Fault, now_ms: float) -> None:
        self._valid_sample_count = 0
        if self._fault is None:
            self._fault = fault
            self._fault_start_ms = now_ms

    def _record_loss(self, loss: Loss, now_ms: float) -> None:
        # A single valid packet between corrupt ones is probably noise that happened to decode.
        is_last_sample_suspect = loss.invalidates_previous or self._valid_sample_count == 1
        if self._samples and self._valid_sample_count and is_last_sample_suspect:
            self._drop_samples_from(self._samples[-1])
        self._valid_sample_count = 0
        self._last_loss_ms = now_ms
        self._lost_count += loss.report_count
        self._consecutive_lost_count += loss.report_count
        self._max_consecutive_lost_count = max(
            self._max_consecutive_lost_count, self._consecutive_lost_count
        )

    def _drop_samples_from(self, first_dropped: TimestampedSample) -> None:
        for samples in (self._samples, self._points):
            while samples and samples[-1].sequence_number >= first_dropped.sequence_number:
                samples.pop()
        self._stroke_start_index = min(self._stroke_start_index, len(self._points))
        self._previewed_point_count = min(self._previewed_point_count, len(self._points))

    def _create_fault_error(self, fault: Fault) -> InvalidCaptureError | ProtocolMismatchError:
        """A fault during a signature means retry. Without a signature, the pad is unusable."""
        if len(self._points) >= self._limits.min_points:
            return InvalidCaptureError(CaptureFailure.INVALID_DATA, fault.reason, fault.remedy)
        return ProtocolMismatchError(fault.reason, fault.remedy)

    def _create_too_long_error(self) -> InvalidCaptureError:
        return InvalidCaptureError(
            CaptureFailure.TOO_LONG,
            f"the signature is over the limit of {self._limits.max_duration_ms / 1000:g} s or "
            f"{self._limits.max_points} points",
            "sign again, then lift the pen",
        )
