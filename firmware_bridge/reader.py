"""A thread that keeps a pad open and drained, and captures a signature from it on request."""

import logging
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from copy import replace
from dataclasses import dataclass, field
from itertools import groupby

from firmware_bridge.capture import CaptureLimits, CaptureSession
from firmware_bridge.connection import connect_pad
from firmware_bridge.errors import (
    CaptureFailure,
    CaptureInProgressError,
    InvalidCaptureError,
    PadBusyError,
    PadCancelledError,
    PadDisconnectedError,
    PadError,
    ProtocolMismatchError,
    ReaderFailedError,
)
from firmware_bridge.events import Key
from firmware_bridge.preview import PreviewPoint
from firmware_bridge.recording import ReportRecorder
from firmware_bridge.signature import Signature
from firmware_bridge.signature_builder import build_signature
from firmware_bridge.spec import PadSpec
from firmware_bridge.stream import PadEventStream, get_monotonic_ms

logger = logging.getLogger(__name__)

BUSY_TIMEOUT_S = 12.0  # ModemManager holds a new serial port for about 10 s
_IDLE_RECONNECT_INTERVAL_S = 1.0
_REQUEST_RECONNECT_INTERVAL_S = 0.2  # while a capture request is waiting
_DRAIN_INTERVAL_S = 0.25  # a serial port buffers this much at every supported baud rate
_PREVIEW_INTERVAL_S = 1 / 30
_MAX_CLEAR_COUNT = 10


@dataclass(frozen=True, slots=True)
class PadStatus:
    """The field names are JSON keys."""

    connected: bool
    model: str | None
    problem: str | None  # an error message: the cause and the remedy


@dataclass(frozen=True, slots=True)
class CaptureResult:
    signature: Signature
    declares_pressure: bool  # the pad or its protocol declares a pressure sensor


@dataclass(frozen=True, slots=True)
class CaptureListener:
    """Callbacks that run in the thread that requested the capture."""

    on_ready: Callable[[], None] | None = None
    on_ink: Callable[[list[PreviewPoint]], None] | None = None
    on_clear: Callable[[], None] | None = None
    has_screen_buttons: bool = False  # the caller displays Clear and OK to the signer

    def dispatch_events(self, pending_events: deque[PreviewPoint | Key]) -> None:
        """Consume `pending_events`, to which the reader thread may be appending."""
        events = [pending_events.popleft() for _ in range(len(pending_events))]
        for is_clear, group in groupby(events, lambda event: event is Key.CLEAR):
            if is_clear and self.on_clear:
                self.on_clear()
            elif not is_clear and self.on_ink:
                self.on_ink([event for event in group if not isinstance(event, Key)])


@dataclass(slots=True)
class _CaptureRequest:
    """The state that the requesting thread shares with the reader thread."""

    prompt: str
    recorder: ReportRecorder | None
    has_screen_buttons: bool
    created_s: float = field(default_factory=time.monotonic)
    has_started: bool = False  # samples are being accepted
    started_or_finished: threading.Event = field(default_factory=threading.Event)
    cancelled: threading.Event = field(default_factory=threading.Event)
    finished: threading.Event = field(default_factory=threading.Event)
    pending_keys: deque[Key] = field(default_factory=deque)  # to the reader thread
    # From the reader thread: preview points, and Key.CLEAR for each Clear.
    pending_events: deque[PreviewPoint | Key] = field(default_factory=deque)
    outcome: CaptureResult | Exception = field(
        default_factory=lambda: PadCancelledError("the pad was closed")
    )

    def set_outcome(self, outcome: CaptureResult | Exception) -> None:
        self.outcome = outcome
        self.finished.set()
        self.started_or_finished.set()


class PadReader:
    """Only the reader thread accesses the device, so a slow caller cannot cause lost reports."""

    def __init__(self, spec: PadSpec) -> None:
        self.status = PadStatus(False, None, "the pad has not been opened yet")
        self._spec = spec
        self._thread = threading.Thread(target=self._run_loop, name="pad reader", daemon=True)
        self._first_attempt_finished = threading.Event()
        self._wakeup = threading.Event()
        self._stop_requested = threading.Event()
        self._capture_lock = threading.Lock()
        self._request: _CaptureRequest | None = None
        self._logged_state: tuple[bool, str | None] | None = None  # connected, error code

    def start(self) -> None:
        """Return when `status` holds the result of the first connection attempt."""
        self._thread.start()
        self._first_attempt_finished.wait()

    def close(self) -> None:
        self._stop_requested.set()
        self._wakeup.set()
        self._thread.join()

    def capture(
        self,
        prompt: str,
        cancel: threading.Event | None,
        listener: CaptureListener,
        recorder: ReportRecorder | None,
    ) -> CaptureResult:
        if not self._capture_lock.acquire(blocking=False):
            raise CaptureInProgressError(
                "the pad is taking another signature", "wait for it, or cancel it"
            )
        request = _CaptureRequest(prompt, recorder, listener.has_screen_buttons)
        self._request = request
        self._wakeup.set()
        try:
            while not self._poll_event(request.started_or_finished, cancel):
                pass
            if listener.on_ready and request.has_started:
                listener.on_ready()
            while not self._poll_event(request.finished, cancel):
                listener.dispatch_events(request.pending_events)
            listener.dispatch_events(request.pending_events)
        finally:
            request.cancelled.set()
            self._request = None
            self._capture_lock.release()
        if isinstance(request.outcome, Exception):
            raise request.outcome
        return request.outcome

    def enqueue_key(self, key: Key) -> None:
        request = self._get_pending_request()
        if request and request.has_started:
            request.pending_keys.append(key)

    def _poll_event(self, event: threading.Event, cancel: threading.Event | None) -> bool:
        """Wait for one preview interval. Return whether `event` is set or the thread has exited."""
        if cancel and cancel.is_set():
            raise PadCancelledError("the capture was cancelled")
        return not self._thread.is_alive() or event.wait(_PREVIEW_INTERVAL_S)

    def _get_pending_request(self) -> _CaptureRequest | None:
        request = self._request
        return request if request and not request.finished.is_set() else None

    def _run_loop(self) -> None:
        while not self._stop_requested.is_set():
            self._wakeup.clear()
            # A request that arrives during this attempt must not fail before its own attempt.
            request = self._get_pending_request()
            try:
                with closing(connect_pad(self._spec)) as connection:
                    self._serve_requests(PadEventStream(connection))
                return
            except PadError as error:
                self._handle_connection_error(error, request)
            except Exception as error:  # no device behaviour may stop the terminal
                self._handle_unexpected_error(error)
            if self._get_pending_request():
                self._wakeup.wait(_REQUEST_RECONNECT_INTERVAL_S)
            else:
                self._wakeup.wait(_IDLE_RECONNECT_INTERVAL_S)

    def _handle_connection_error(self, error: PadError, request: _CaptureRequest | None) -> None:
        self._set_status(PadStatus(False, None, str(error)), error.code)
        if request and request is self._get_pending_request():
            is_transient = isinstance(error, PadBusyError | PadDisconnectedError)
            if not is_transient or time.monotonic() > request.created_s + BUSY_TIMEOUT_S:
                request.set_outcome(error)

    def _handle_unexpected_error(self, error: Exception) -> None:
        reader_error = ReaderFailedError(
            f"the pad reader failed ({error!r})", "plug the pad in again"
        )
        if self.status.problem != str(reader_error):
            # The exception's message is omitted because it may contain bytes of a signature.
            stack = "".join(traceback.format_tb(error.__traceback__))
            logger.error("the pad reader failed with %s:\n%s", type(error).__name__, stack)
        self._handle_connection_error(reader_error, self._get_pending_request())

    def _set_status(self, status: PadStatus, error_code: str | None) -> None:
        """Publish `status`, and log it if the connection state or `error_code` has changed."""
        state = (status.connected, error_code)
        if state != self._logged_state:
            self._logged_state = state
            if error_code is None:
                logger.info("pad connected: %s", status.model)
            elif status.connected:
                logger.warning("pad fault: %s", error_code)
            else:
                logger.warning("pad unavailable: %s", error_code)
        self.status = status
        self._first_attempt_finished.set()

    def _serve_requests(self, stream: PadEventStream) -> None:
        while not self._stop_requested.is_set():
            problem = stream.fault.format_message() if stream.fault else None
            error_code = ProtocolMismatchError.code if stream.fault else None
            self._set_status(PadStatus(True, stream.connection.model, problem), error_code)
            if request := self._get_pending_request():
                self._handle_request(request, stream)
            elif stream.discard_input():
                self._wakeup.wait(_DRAIN_INTERVAL_S)
                self._wakeup.clear()

    def _handle_request(self, request: _CaptureRequest, stream: PadEventStream) -> None:
        outcome: CaptureResult | Exception
        try:
            outcome = self._capture_signature(request, stream)
        except PadDisconnectedError as error:
            # A request that has not started stays pending: the pad may return under another path.
            if request.has_started:
                self._set_status(PadStatus(False, None, str(error)), error.code)
                unplugged_error = InvalidCaptureError(
                    CaptureFailure.UNPLUGGED, error.cause, f"{error.remedy}, then sign again"
                )
                request.set_outcome(unplugged_error if stream.has_points_since_request else error)
            raise
        except (PadError, InvalidCaptureError, PadCancelledError) as error:
            logger.debug("capture failed: %s", error.code)
            outcome = error
        request.set_outcome(outcome)
        if screen := stream.connection.screen:
            with suppress(PadError):  # the next read detects a disconnected pad
                screen.clear()

    def _capture_signature(self, request: _CaptureRequest, stream: PadEventStream) -> CaptureResult:
        connection = stream.connection
        limits = CaptureLimits().apply_options(connection.spec.options)
        if request.has_screen_buttons:
            limits = replace(limits, pause_ms=limits.pause_with_buttons_ms)
        for _ in range(_MAX_CLEAR_COUNT):
            buttons = connection.screen.draw_prompt(request.prompt) if connection.screen else ()
            previous_point = None if request.has_started else stream.drain_backlog(request.recorder)
            session = CaptureSession(limits, get_monotonic_ms(), buttons, previous_point)
            request.has_started = True
            request.started_or_finished.set()
            while not session.end_key:
                if self._stop_requested.is_set() or request.cancelled.is_set():
                    raise PadCancelledError("the pad was closed")
                stream.feed_session(session, request.recorder, request.pending_keys)
                request.pending_events.extend(session.pop_preview_points())
            if session.end_key is Key.OK:
                signature = build_signature(session.get_validated_samples(), connection.model)
                return CaptureResult(signature, connection.declares_pressure)
            request.pending_events.append(Key.CLEAR)
        raise InvalidCaptureError(
            CaptureFailure.TOO_MANY_CLEARS,
            f"the pad was cleared {_MAX_CLEAR_COUNT} times",
            "ask again",
        )
