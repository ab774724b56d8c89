"""The sources of a signature: the pad, the browser's pointer, or an uploaded file."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated

import msgspec

from edge.errors import FormatError
from edge.formats import MAX_FILE_BYTES, parse_signature
from edge.pad import Pad
from edge.signature import Signature
from trainer.admin_ui.pointer import PointerSource


class PadSource(msgspec.Struct, tag="pad"):
    pass


class UploadedFile(msgspec.Struct, tag="file"):
    name: Annotated[str, msgspec.Meta(max_length=1000)]
    data: bytes | None  # None if the browser could not read the file.

    def to_signature(self) -> Signature:
        if self.data is None:
            raise FormatError(
                f"{self.name}: cannot be read", "check that it is a file, not a directory"
            )
        if len(self.data) > MAX_FILE_BYTES:
            raise FormatError(
                f"{self.name}: over the limit of {MAX_FILE_BYTES // 1024**2} MB",
                "save each signature in a file of its own",
            )
        return parse_signature(self.data, self.name).signature


SignatureSource = PadSource | PointerSource | UploadedFile


@dataclass(frozen=True, slots=True)
class CaptureStream:
    """The event stream to a page that waits for a signature. `disconnected` cancels a capture."""

    pad: Pad
    emit_event: Callable[[Mapping[str, object]], None]
    disconnected: threading.Event

    def acquire_signature(self, source: SignatureSource, prompt: str) -> Signature:
        if not isinstance(source, PadSource):
            return source.to_signature()
        return self.pad.capture(
            prompt=prompt,
            cancel=self.disconnected,
            on_ready=lambda: self.emit_event({"event": "ready"}),
            on_ink=lambda points: self.emit_event({"event": "ink", "points": points}),
            on_clear=lambda: self.emit_event({"event": "cleared"}),
        )
