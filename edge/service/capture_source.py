"""The interface through which a request handler captures signatures and emits events."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from edge.pad import CaptureCancelledError, Pad
from edge.service import messages
from edge.service.errors import InterruptedRequestError
from edge.signature import Signature
from edge.storage.history import HistoryDatabase

# The event loop gets this long to send `ready` before `on_capture_started` competes for the GIL.
_READY_EVENT_DELAY_S = 0.005


class CaptureSource(Protocol):
    def capture_signature(
        self, number: int, total: int, on_capture_started: Callable[[], None] = ...
    ) -> Signature:
        """Capture signature `number` of `total`. May call `on_capture_started` during signing."""

    def emit_event(self, event: messages.Event) -> None: ...


@dataclass(slots=True)
class PadCaptureSource:
    """Captures the signatures of one request from a pad."""

    request: messages.Request
    pad: Pad
    emit_event: Callable[[messages.Event], None]
    history: HistoryDatabase  # of the thread that captures
    has_screen_buttons: bool = False  # A screen displays Clear and OK.
    cancel_event: threading.Event = field(default_factory=threading.Event)
    is_interrupted: bool = False

    def capture_signature(
        self, number: int, total: int, on_capture_started: Callable[[], None] = lambda: None
    ) -> Signature:
        def on_ready() -> None:
            self.emit_event(messages.Ready(number, total))
            time.sleep(_READY_EVENT_DELAY_S)
            on_capture_started()

        is_enrolment = isinstance(self.request, messages.Enrolment)
        # Some pads cannot declare their sensor, so the terminal remembers it across restarts.
        stored_pad_models = self.history.get_pad_models_with_pressure()
        self.pad.models_with_pressure |= stored_pad_models
        try:
            signature = self.pad.capture(
                prompt=f"Signature {number} of {total}" if is_enrolment else "",
                cancel=self.cancel_event,
                on_ready=on_ready,
                on_ink=lambda points: self.emit_event(messages.Ink(points)),
                on_clear=lambda: self.emit_event(messages.Cleared()),
                keys_shown=self.has_screen_buttons,
            )
        except CaptureCancelledError:
            if self.is_interrupted:
                raise InterruptedRequestError from None
            raise
        if self.pad.models_with_pressure != stored_pad_models:
            with self.history.open_transaction():
                self.history.set_pad_models_with_pressure(self.pad.models_with_pressure)
        return signature

    def cancel_for_shutdown(self) -> None:
        """End the capture because the daemon stops. Unlike a cancellation, it stores no result."""
        self.is_interrupted = not self.cancel_event.is_set()
        self.cancel_event.set()
