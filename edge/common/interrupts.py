"""Ctrl-C without a traceback. This module imports almost nothing, so that it can come first."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

EXIT_INTERRUPTED = 130


@contextmanager
def handle_keyboard_interrupt() -> Iterator[None]:
    """Exit with EXIT_INTERRUPTED on SIGINT. Wrap the whole process in it, imports included."""
    is_interrupted = False

    def handle_sigint(*_: object) -> None:
        # A compiled module that is being imported turns the interruption into another error.
        nonlocal is_interrupted
        is_interrupted = True
        sys.excepthook = lambda *_: None
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # It may be SIG_IGN.
        signal.signal(signal.SIGINT, handle_sigint)
    try:
        yield
    except BaseException as error:
        if is_interrupted and getattr(error, "code", None) != 0:
            sys.exit(EXIT_INTERRUPTED)
        raise
