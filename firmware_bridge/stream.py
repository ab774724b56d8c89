"""The timestamped events of one pad connection."""

import time
from collections import deque
from copy import replace

from firmware_bridge.capture import CaptureSession
from firmware_bridge.connection import PadConnection
from firmware_bridge.errors import ReportQueueOverflowError
from firmware_bridge.events import Fault, Key
from firmware_bridge.recording import ReportRecorder
from firmware_bridge.timing import SampleTimestamper, TimedEvent, TimestampedSample

_BACKLOG_THRESHOLD_BYTES = 256  # after a read of this size, more input may be queued
_DRAIN_TIMEOUT_MS = 5_000  # CaptureLimits handles a device that floods the port for longer


def get_monotonic_ms() -> float:
    return time.perf_counter() * 1000  # on Windows, monotonic() may have a resolution of 16 ms


class PadEventStream:
    def __init__(self, connection: PadConnection) -> None:
        self.connection = connection
        self.fault: Fault | None = None  # the latest fault; the next pen-down sample clears it
        self.has_points_since_request = False
        self._timestamper = SampleTimestamper(connection.spec.options.rate_hz)
        self._events: deque[TimedEvent] = deque()
        self._last_point: TimestampedSample | None = None

    def discard_input(self) -> bool:
        """Read once and discard the events. Return whether the port is drained."""
        try:
            is_drained = self._decode_chunks(self.connection.port.read(), None)
        except ReportQueueOverflowError as error:
            # The remaining reports still show whether signing has started.
            self._decode_chunks(error.received_reports, None)
            is_drained = False
        self._events.clear()
        return is_drained

    def drain_backlog(self, recorder: ReportRecorder | None) -> TimestampedSample | None:
        """Discard all input so far, start `recorder`, and return the last pen-down sample."""
        deadline_ms = get_monotonic_ms() + _DRAIN_TIMEOUT_MS
        while not self.discard_input() and get_monotonic_ms() < deadline_ms:
            pass
        self.has_points_since_request = False
        if recorder:
            connection = self.connection
            recorder.start_recording(connection.spec, connection.model, connection.descriptor)
        return self._last_point

    def feed_session(
        self, session: CaptureSession, recorder: ReportRecorder | None, pending_keys: deque[Key]
    ) -> None:
        """Read once and feed `session`. Events after its end stay queued for the next session.

        Another thread appends to `pending_keys`. Each key is delivered after all the input that
        the pad sent before it.
        """
        read_start_ms = get_monotonic_ms()
        had_key_before_read = bool(pending_keys)
        is_drained = self._decode_chunks(self.connection.port.read(), recorder)
        if is_drained and had_key_before_read:
            self._events.append(pending_keys.popleft())
            self._last_point = None
        while self._events and not session.end_key:
            session.feed_event(self._events.popleft(), read_start_ms)
        session.check_timeouts(read_start_ms)

    def _decode_chunks(self, chunks: list[bytes], recorder: ReportRecorder | None) -> bool:
        """Queue the events of one read. Return whether that read drained the port."""
        arrival_ms = get_monotonic_ms()
        for chunk in chunks:
            if recorder:
                recorder.add_report(arrival_ms, chunk)
            for event in self.connection.decoder.feed(chunk):
                self._enqueue_event(self._timestamper.add_timestamp(event, arrival_ms))
        return sum(map(len, chunks)) < _BACKLOG_THRESHOLD_BYTES

    def _enqueue_event(self, event: TimedEvent) -> None:
        if isinstance(event, Fault):
            event = replace(event, reason=f"{self.connection.port.name}: {event.reason}")
            self.fault = event
        elif isinstance(event, TimestampedSample) and event.sample.down:
            self._last_point = event
            self.has_points_since_request = True
            self.fault = None
        elif isinstance(event, Key):
            self._last_point = None  # a key ends the signature, so later points do not continue it
        self._events.append(event)
