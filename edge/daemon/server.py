"""Start and stop the daemon, and run its main loop."""

import asyncio
import logging
import signal
import socket
import sqlite3
import ssl
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError

from edge.daemon.api import ClientApi
from edge.daemon.config import TerminalConfig
from edge.daemon.credentials import ensure_access_token, ensure_tls_file
from edge.daemon.dispatcher import WORKER_STALL_TIMEOUT_S, RequestDispatcher
from edge.daemon.journal import Journal
from edge.daemon.listeners import describe_listeners, open_listeners
from edge.daemon.prompts import LISTENING_PREFIX
from edge.daemon.screen import create_screen_app
from edge.daemon.systemd import notify_systemd
from edge.pad import Pad
from edge.service.handlers import RequestHandler
from edge.storage.state import TerminalState
from edge.updates.updater import finish_update

logger = logging.getLogger(__name__)

_HOUSEKEEPING_INTERVAL_S = 2.0
_SHUTDOWN_TIMEOUT_S = 0.2
_SQLITE_CACHE_KIB = 128  # for each connection; the kernel caches the files anyway
_RECOVERY_BUSY_TIMEOUT_MS = 100
_CLIENT_ERROR_TYPES = (HttpProcessingError, web.RequestPayloadError, ConnectionError)


def run_daemon(state_directory: Path, config: TerminalConfig, socket_path: Path) -> None:
    journal = Journal()
    logging.getLogger("aiohttp.server").addFilter(partial(_filter_aiohttp_record, journal))
    with TerminalState(state_directory) as state, TerminalState(state_directory) as worker_state:
        for database in (state.store, state.history, worker_state.store, worker_state.history):
            database.set_cache_size(_SQLITE_CACHE_KIB)
        worker_handler = RequestHandler(worker_state, in_daemon=True)
        resume_interrupted_update(state, journal)
        with open_listeners(config, socket_path) as listeners, Pad(config.pad) as pad:
            dispatcher = RequestDispatcher(state, worker_handler, pad, journal)
            api = ClientApi(state, dispatcher, pad, journal)
            asyncio.run(_serve_listeners(listeners, state.directory, api, dispatcher, journal))
    logger.info("the daemon has stopped")


def resume_interrupted_update(state: TerminalState, journal: Journal) -> None:
    """Finish an update that a power cut interrupted after its commit.

    If another update is running or the disk is full, the next update finishes it instead.
    """
    state.store.set_busy_timeout(_RECOVERY_BUSY_TIMEOUT_MS)
    try:
        finish_update(state)
    except sqlite3.OperationalError as error:
        journal.log_error("recovery of an interrupted update", error)


async def _serve_listeners(
    listeners: dict[str, socket.socket],
    state_directory: Path,
    api: ClientApi,
    dispatcher: RequestDispatcher,
    journal: Journal,
) -> None:
    """Serve until SIGTERM or SIGINT."""
    loop = asyncio.get_running_loop()
    loop.set_exception_handler(partial(_log_loop_exception, journal))
    stop_event = asyncio.Event()
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(signal_number, stop_event.set)
    async with AsyncExitStack() as stack:
        for name, listener in listeners.items():
            ssl_context = None
            if name == "screen":
                app = create_screen_app(dispatcher, ensure_access_token(state_directory, "screen"))
            elif listener.family == socket.AF_UNIX:
                app = api.create_app()
            else:
                app = api.create_app(ensure_access_token(state_directory, "till"))
                ssl_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                ssl_context.load_cert_chain(ensure_tls_file(state_directory))
            runner = await _start_runner(app)
            stack.push_async_callback(runner.cleanup)
            await web.SockSite(runner, listener, ssl_context=ssl_context).start()
        # It runs before the runners' cleanup, so that a client still receives `interrupted`.
        stack.push_async_callback(dispatcher.close)
        print(f"{LISTENING_PREFIX} {describe_listeners(listeners)}", flush=True)
        logger.info("the daemon has started")
        notify_systemd("READY=1")
        await run_main_loop(dispatcher, journal, stop_event)


async def _start_runner(app: web.Application) -> web.AppRunner:
    runner = web.AppRunner(
        app,
        access_log=None,
        handler_cancellation=True,
        auto_decompress=False,
        shutdown_timeout=_SHUTDOWN_TIMEOUT_S,
    )
    await runner.setup()
    return runner


async def run_main_loop(
    dispatcher: RequestDispatcher, journal: Journal, stop_event: asyncio.Event
) -> None:
    """While the worker is stalled, omit the watchdog signal so that systemd restarts the daemon."""
    while not stop_event.is_set():
        dispatcher.run_housekeeping()
        if dispatcher.is_worker_stalled():
            journal.log_stalled_worker(WORKER_STALL_TIMEOUT_S)
        else:
            notify_systemd("WATCHDOG=1")
        with suppress(TimeoutError):
            await asyncio.wait_for(stop_event.wait(), _HOUSEKEEPING_INTERVAL_S)


def _filter_aiohttp_record(journal: Journal, record: logging.LogRecord) -> bool:
    """Replace a record with a traceback, whose message may quote a request, by one of `journal`.

    Malformed HTTP is not logged: the client gets status 400, and a flood could wear out the card.
    """
    error = record.exc_info[1] if record.exc_info else None
    if error is None:
        return True
    if not isinstance(error, _CLIENT_ERROR_TYPES):
        journal.log_error("HTTP server", error)
    return False


def _log_loop_exception(
    journal: Journal, loop: asyncio.AbstractEventLoop, context: dict[str, Any]
) -> None:
    """asyncio's default handler would log the exception's message and a callback's arguments."""
    if "exception" in context:
        journal.log_error("event loop", context["exception"])
    else:
        loop.default_exception_handler(context)
