"""Run one request at a time on the pad, and publish its events to clients and screens."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

import msgspec

from edge.daemon.error_responses import to_error_event
from edge.daemon.journal import Journal
from edge.daemon.memory import trim_heap
from edge.daemon.screen_feed import ScreenFeed
from edge.daemon.subscribers import SubscriberGroup
from edge.pad import Pad
from edge.service import messages
from edge.service.capture_source import PadCaptureSource
from edge.service.errors import BusyError, RequestIdInUseError, UnknownRequestError
from edge.service.handlers import RequestHandler
from edge.storage.state import TerminalState

WORKER_STALL_TIMEOUT_S = 600.0  # much longer than any capture timeout


class RequestDispatcher:
    """Call its public methods only in the thread of the event loop."""

    def __init__(
        self, state: TerminalState, worker_handler: RequestHandler, pad: Pad, journal: Journal
    ) -> None:
        """`worker_handler` runs in another thread, so it must not use the databases of `state`."""
        self._state = state
        self._worker_handler = worker_handler
        self._loop_handler = RequestHandler(state, in_daemon=True)
        self._pad = pad
        self._journal = journal
        self._worker = ThreadPoolExecutor(1, "request-worker")
        self._active_source: PadCaptureSource | None = None
        # The active request's events for a late subscriber, with only the current capture's ink.
        self._event_backlog: list[messages.Event] = []
        self._clients = SubscriberGroup()
        self._screens = SubscriberGroup()
        self._screen_feed = ScreenFeed()
        terminal_name = state.store.get_identity().name
        self._idle_event = messages.Idle(terminal_name, pad.get_status().connected)
        self._last_event_time_s = 0.0
        self._has_memory_to_release = False

    @property
    def active_request_id(self) -> str | None:
        return self._active_source.request.id if self._active_source else None

    def start_request(self, request: messages.Request) -> None:
        """Start `request`, unless its id is active already or has a stored result."""
        active_request = self._active_source.request if self._active_source else None
        if active_request and active_request.id == request.id:
            if active_request.request_digest != request.request_digest:
                raise RequestIdInUseError(request.id)
            self._loop_handler.recorder.check_admission(request)
            return
        if not active_request:
            self._screens.publish_events(self._screen_feed.start_request(request))
        if self._loop_handler.repeat_handler.get_stored_result(request):
            self._journal.log_repeat(request.get_kind())
            return
        if active_request:
            raise BusyError(active_request.id)
        self._submit_request(request)

    async def stream_request_events(
        self, request_id: str, *, is_limited: bool = True
    ) -> AsyncGenerator[messages.Event]:
        """Yield a client's events up to the result. `is_limited` applies the subscriber limit."""
        if self._active_source is None or self.active_request_id != request_id:
            record = self._state.history.get_result(request_id, messages.IdempotencyRecord)
            if record is None:
                raise UnknownRequestError(request_id)
            yield record.get_repeated_result()
            return
        # A client must never receive the ink of a reference signature.
        hides_ink = isinstance(self._active_source.request, messages.Enrolment)
        with self._clients.subscribe_queue(self._event_backlog, is_limited=is_limited) as queue:
            while True:
                event = await queue.get()
                if not (hides_ink and isinstance(event, messages.Ink)):
                    yield event

    async def stream_screen_events(self) -> AsyncGenerator[dict[str, Any]]:
        """Yield the events that describe the current state, and then each new event."""
        initial_events = [
            self._idle_event,
            *self._screen_feed.list_current_drive_notices(),
            *self._select_screen_events(self._event_backlog),
        ]
        with self._screens.subscribe_queue(initial_events) as queue:
            while True:
                yield msgspec.to_builtins(await queue.get())

    def send_key(self, key: Literal["ok", "clear"]) -> None:
        self._pad.press(key)

    def cancel_request(self) -> None:
        if self._active_source:
            self._active_source.cancel_event.set()

    def publish_drive_notice(self, notice: messages.DriveNotice) -> None:
        self._screens.publish_events([self._screen_feed.update_drive_notice(notice)])

    def run_housekeeping(self) -> None:
        """Call this every few seconds."""
        try:
            self._loop_handler.running_time.write_checkpoint_if_due()
        except sqlite3.OperationalError as error:
            # Continuing is safe, because no result is repeated while the disk is full.
            self._journal.log_error("running time checkpoint", error)
        if self._active_source:
            return
        if self._has_memory_to_release:
            self._has_memory_to_release = False
            self._worker_handler.release_scorer()
            trim_heap()
        if not self._pad.is_recording:
            self._publish_pad_status()

    def is_worker_stalled(self) -> bool:
        silence_s = time.monotonic() - self._last_event_time_s
        return self._active_source is not None and silence_s >= WORKER_STALL_TIMEOUT_S

    async def close(self) -> None:
        if self._active_source:
            self._active_source.cancel_for_shutdown()
        await asyncio.to_thread(self._worker.shutdown)
        self._screens.close_queues()

    def _submit_request(self, request: messages.Request) -> None:
        loop = asyncio.get_running_loop()

        def emit_event(event: messages.Event) -> None:
            loop.call_soon_threadsafe(self._publish_event, event)

        def run_in_worker(source: PadCaptureSource) -> None:
            try:
                result = self._worker_handler.handle_request(request, source)
            except Exception as error:  # The client must get a result after any failure.
                loop.call_soon_threadsafe(self._journal.log_error, request.get_kind(), error)
                result = to_error_event(error)
            else:
                loop.call_soon_threadsafe(self._journal.log_result, request.get_kind(), result)
            emit_event(result)

        self._active_source = PadCaptureSource(
            request,
            self._pad,
            emit_event,
            self._worker_handler.history,
            has_screen_buttons=self._screens.has_subscribers,
        )
        self._publish_event(
            messages.Started(request.get_kind(), request.id, request.user, request.name)
        )
        self._worker.submit(run_in_worker, self._active_source)

    def _publish_event(self, event: messages.Event) -> None:
        self._last_event_time_s = time.monotonic()
        self._clients.publish_events([event])
        self._screens.publish_events(self._select_screen_events([event]))
        if isinstance(event, messages.ResultEvent):
            self._finish_request(event)
            return
        if not isinstance(event, messages.Ink):  # Any other event ends the current ink.
            self._event_backlog = [
                earlier_event
                for earlier_event in self._event_backlog
                if not isinstance(earlier_event, messages.Ink | messages.Cleared)
            ]
        self._event_backlog.append(event)

    def _finish_request(self, result: messages.ResultEvent) -> None:
        if self._active_source:
            self._screen_feed.record_result(self._active_source.request, result)
        self._clients.close_queues()
        self._active_source = None
        self._event_backlog = []
        self._has_memory_to_release = True

    def _select_screen_events(self, events: list[messages.Event]) -> list[messages.Event]:
        if self._active_source is None:
            return []
        return self._screen_feed.select_events(self._active_source.request, events)

    def _publish_pad_status(self) -> None:
        """Send `idle` to the screens if the pad has been connected or disconnected."""
        is_connected = self._pad.get_status().connected
        if is_connected != self._idle_event.is_pad_connected:
            self._idle_event = messages.Idle(self._idle_event.terminal_name, is_connected)
            self._screens.publish_events([self._idle_event])
