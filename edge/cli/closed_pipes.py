"""Handling of a reader that closes its pipe, as `head` does. It is not an error of the writer."""

import errno
import io
import os
import sys
from collections.abc import Buffer

EXIT_CLOSED_PIPE = 141  # as a shell reports SIGPIPE
_CLOSED_PIPE_ERRNOS = (errno.EPIPE, errno.EINVAL if os.name == "nt" else errno.ECONNRESET)


class _PipeWriter(io.FileIO):
    is_reader_closed = False

    def write(self, data: Buffer, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in _CLOSED_PIPE_ERRNOS:
                raise
            self.is_reader_closed = True
            return memoryview(data).nbytes


def ignore_closed_pipes() -> None:
    """Discard writes to standard output or standard error after its reader has closed it."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None or stream is not getattr(sys, f"__{name}__") or stream.isatty():
            continue
        stream.flush()
        buffer = io.BufferedWriter(_PipeWriter(stream.fileno(), "w", closefd=False))
        wrapper = io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True)
        setattr(sys, name, wrapper)


def exit_if_output_closed() -> None:
    """Exit if standard output has no reader. Call it only in a loop that changes no state."""
    writer = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    if isinstance(writer, _PipeWriter) and writer.is_reader_closed:
        sys.exit(EXIT_CLOSED_PIPE)
