"""Broadcast events to the clients or the screens that are connected."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from edge.service import messages
from edge.service.errors import TooManySubscribersError

MAX_SUBSCRIBERS = 64  # in each group
_MAX_UNREAD_EVENTS = 5000  # A subscriber with more is disconnected.

type EventQueue = asyncio.Queue[messages.Event]


class SubscriberGroup:
    def __init__(self) -> None:
        self._queues: set[EventQueue] = set()

    @property
    def has_subscribers(self) -> bool:
        return bool(self._queues)

    @contextmanager
    def subscribe_queue(
        self, initial_events: Iterable[messages.Event], *, is_limited: bool = True
    ) -> Iterator[EventQueue]:
        """Yield a queue of events. The `with` block ends when the queue is shut down and empty.

        MAX_SUBSCRIBERS applies only if `is_limited`.
        """
        if is_limited and len(self._queues) >= MAX_SUBSCRIBERS:
            raise TooManySubscribersError(MAX_SUBSCRIBERS)
        queue: EventQueue = asyncio.Queue()
        for event in initial_events:
            queue.put_nowait(event)
        self._queues.add(queue)
        try:
            with suppress(asyncio.QueueShutDown):
                yield queue
        finally:
            self._queues.discard(queue)

    def publish_events(self, events: Iterable[messages.Event]) -> None:
        for event in events:
            for queue in list(self._queues):
                if queue.qsize() < _MAX_UNREAD_EVENTS:
                    queue.put_nowait(event)
                else:
                    queue.shutdown()
                    self._queues.discard(queue)

    def close_queues(self) -> None:
        while self._queues:
            self._queues.pop().shutdown()
