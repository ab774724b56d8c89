"""The handler that sends log records to standard error. Only the command line configures one."""

import logging
import os
import sys
from typing import override

import click

from edge.plain_text import escape_text

SILENT = logging.CRITICAL + 1
_LOGGER_NAMES = ("edge", "trainer", "firmware_bridge")
_HANDLER_KEY = "log_handler"


class _EscapingFormatter(logging.Formatter):
    @override
    def formatMessage(self, record: logging.LogRecord) -> str:
        return escape_text(f"{record.levelname} {record.name}: {record.message}")


def enable_logging(level: int) -> None:
    """Print records of `level` and above until the command ends. The lowest level requested wins.

    With `SILENT`, the handler only stops `logging.lastResort` from printing warnings.
    """
    context = click.get_current_context().find_root()
    if _HANDLER_KEY not in context.meta:
        context.meta[_HANDLER_KEY] = _install_handler(context)
    handler = context.meta[_HANDLER_KEY]
    handler.setLevel(min(handler.level, level))
    for logger in map(logging.getLogger, _LOGGER_NAMES):
        if level < logger.getEffectiveLevel():
            logger.setLevel(level)


def _install_handler(context: click.Context) -> logging.Handler:
    handler = logging.StreamHandler(sys.stderr)
    handler.setLevel(SILENT)
    handler.setFormatter(_EscapingFormatter())
    previous_levels = {logger: logger.level for logger in map(logging.getLogger, _LOGGER_NAMES)}
    for logger in previous_levels:
        logger.addHandler(handler)

    @context.call_on_close
    def remove_handler() -> None:
        for logger, level in previous_levels.items():
            logger.removeHandler(handler)
            logger.setLevel(level)

    return handler


def is_stderr_journal() -> bool:
    """Return whether systemd connected standard error to the journal.

    A shell in a desktop session inherits JOURNAL_STREAM, so its value is compared with the stream.
    """
    try:
        stream_status = os.fstat(sys.stderr.fileno())
    except OSError:
        return False
    return os.environ.get("JOURNAL_STREAM") == f"{stream_status.st_dev}:{stream_status.st_ino}"
