"""Real and emulated signature pads. Translates the errors of `firmware_bridge` to PadsignError."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import replace
from typing import Literal, Self

from edge.errors import AcquisitionError, PadsignError
from edge.signature import Signature
from firmware_bridge.catalogue import find_driver, parse_validated_spec
from firmware_bridge.emulation.hosts import PtyEmulatorHost
from firmware_bridge.emulation.playback import DEFAULT_RATE_HZ, estimate_sample_rate_hz
from firmware_bridge.emulation.uhid import UhidEmulatorHost
from firmware_bridge.errors import CaptureFailure, InvalidCaptureError, PadCancelledError, PadError
from firmware_bridge.events import Key
from firmware_bridge.preview import PreviewPoint, create_preview_points
from firmware_bridge.reader import CaptureListener, CaptureResult, PadReader, PadStatus
from firmware_bridge.recording import ReportRecorder, replay_recording
from firmware_bridge.spec import REPLAY

__all__ = [
    "CaptureCancelledError",
    "CaptureTimeoutError",
    "CaptureTooLongError",
    "DotOnlyError",
    "EmptyRecordingError",
    "EmulatedPad",
    "InvalidPadDataError",
    "MissingPressureError",
    "Pad",
    "PadStatus",
    "PadUnavailableError",
    "PadUnpluggedError",
    "PenRestingError",
    "PreviewPoint",
    "ReportsLostError",
    "SigningStartedEarlyError",
    "TooManyClearsError",
    "estimate_signature_rate_hz",
]


class PadUnavailableError(PadsignError):
    """The pad is absent, busy or unsupported, or its spec is invalid."""

    code = "no_pad"


class CaptureCancelledError(PadsignError):
    """The caller cancelled, or the signer pressed Cancel. It is not a non-match."""

    code = "cancelled"


class CaptureTimeoutError(AcquisitionError):
    """No pen-down sample arrived before the input timeout."""

    code = "capture_timeout"


class DotOnlyError(AcquisitionError):
    """The capture has too few points, or too small an extent, to be a signature."""

    code = "dot_only"


class PenRestingError(AcquisitionError):
    """The pen stayed down without moving."""

    code = "pen_resting"


class CaptureTooLongError(AcquisitionError):
    """The capture exceeded its maximum duration or point count."""

    code = "capture_too_long"


class ReportsLostError(AcquisitionError):
    """Too many of the pad's reports were lost or corrupt."""

    code = "reports_lost"


class SigningStartedEarlyError(AcquisitionError):
    """The signer was already writing when the capture started, so the beginning is missing."""

    code = "signing_started_early"


class PadUnpluggedError(AcquisitionError):
    """The pad was disconnected after the first pen-down sample."""

    code = "pad_unplugged"


class InvalidPadDataError(AcquisitionError):
    """The pad started to send undecodable data during the signature."""

    code = "invalid_pad_data"


class TooManyClearsError(AcquisitionError):
    code = "too_many_clears"


class EmptyRecordingError(AcquisitionError):
    """The file of a `replay:` spec has no pen-down sample."""

    code = "empty_recording"


class MissingPressureError(AcquisitionError):
    """A pad that has a pressure sensor delivered a signature without pressure."""

    code = "missing_pressure"


_ACQUISITION_ERROR_TYPES: dict[str, type[AcquisitionError]] = {
    CaptureFailure.TIMEOUT: CaptureTimeoutError,
    CaptureFailure.DOT_ONLY: DotOnlyError,
    CaptureFailure.PEN_RESTING: PenRestingError,
    CaptureFailure.TOO_LONG: CaptureTooLongError,
    CaptureFailure.REPORTS_LOST: ReportsLostError,
    CaptureFailure.STARTED_EARLY: SigningStartedEarlyError,
    CaptureFailure.UNPLUGGED: PadUnpluggedError,
    CaptureFailure.INVALID_DATA: InvalidPadDataError,
    CaptureFailure.TOO_MANY_CLEARS: TooManyClearsError,
    CaptureFailure.EMPTY_RECORDING: EmptyRecordingError,
}


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except InvalidCaptureError as error:
        raise _ACQUISITION_ERROR_TYPES[error.code](error.cause, error.remedy) from error
    except PadCancelledError as error:
        raise CaptureCancelledError(error.cause, error.remedy) from error
    except PadError as error:
        raise PadUnavailableError(error.cause, error.remedy) from error


class Pad:
    """A context manager that keeps a pad open and drained, and reconnects it after unplugging."""

    def __init__(self, spec: str) -> None:
        """`spec` is `auto`, `DRIVER:DEVICE[,option=value...]` or `replay:FILE`.

        The device does not have to be attached yet.
        """
        with _translate_errors():
            self._spec = parse_validated_spec(spec)
        self._reader = None if self._spec.driver == REPLAY else PadReader(self._spec)
        # The pad models that have sent pressure. A terminal adds those from before its restart.
        self.models_with_pressure: set[str | None] = set()

    def __enter__(self) -> Self:
        if self._reader:
            self._reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._reader:
            self._reader.close()

    @property
    def is_recording(self) -> bool:
        """Whether the spec is `replay:FILE`."""
        return self._reader is None

    def get_status(self) -> PadStatus:
        if self._reader:
            return self._reader.status
        try:
            signature = replay_recording(self._spec)
        except (PadError, InvalidCaptureError) as error:
            return PadStatus(connected=False, model=None, problem=str(error))
        return PadStatus(connected=True, model=signature.source, problem=None)

    def capture(
        self,
        *,
        prompt: str = "",
        cancel: threading.Event | None = None,
        on_ready: Callable[[], None] | None = None,
        on_ink: Callable[[list[PreviewPoint]], None] | None = None,
        on_clear: Callable[[], None] | None = None,
        keys_shown: bool = False,
        recorder: ReportRecorder | None = None,
    ) -> Signature:
        """Block until one signature is complete. The callbacks run in this thread and may be slow.

        `on_ready` is called when the capture starts to accept samples, `on_ink` with the new
        points up to 30 times a second, and `on_clear` when Clear has discarded the points so far.
        Set `keys_shown` if the caller displays Clear and OK: the pause that ends a signature is
        then long enough to reach them.

        Raises AcquisitionError, CaptureCancelledError or PadUnavailableError.
        """
        listener = CaptureListener(on_ready, on_ink, on_clear, keys_shown)
        with _translate_errors():
            if self._reader:
                result = self._reader.capture(prompt, cancel, listener, recorder)
            else:
                result = self._replay_capture(listener)
        signature = result.signature
        if self._spec.options.pressure is False:
            signature = replace(signature, pressure=None)
        self._check_pressure(signature, is_declared=result.declares_pressure)
        return signature

    def press(self, key: Literal["ok", "clear"]) -> None:
        """Act as the pad's own button. It is thread-safe, and has no effect outside a capture."""
        if self._reader:
            self._reader.enqueue_key(Key[key.upper()])

    def _replay_capture(self, listener: CaptureListener) -> CaptureResult:
        signature = replay_recording(self._spec)
        if listener.on_ready:
            listener.on_ready()
        if listener.on_ink:
            listener.on_ink(create_preview_points(signature))
        return CaptureResult(signature, declares_pressure=False)

    def _check_pressure(self, signature: Signature, *, is_declared: bool) -> None:
        """Reject a signature that lacks expected pressure: it would be scored without pressure."""
        if signature.has_pressure:
            self.models_with_pressure.add(signature.source)
            return
        is_expected = self._spec.options.pressure
        if is_expected is None:
            is_expected = is_declared or signature.source in self.models_with_pressure
        if is_expected:
            raise MissingPressureError(
                "the pad measured no pen pressure", "sign again with its own pen, pressing as usual"
            )


class EmulatedPad:
    """A software pad that sends a real pad's bytes to the process that opens `spec`.

    It samples at `rate_hz`, and resamples a signature that has another rate. With `paced=False`
    it writes the bytes as fast as they are read, and the captured signature is the same. With
    `uhid=True` it is a HID device of the Linux kernel, and is always paced.
    """

    def __init__(
        self,
        driver: str = "topaz",
        *,
        paced: bool = True,
        rate_hz: float = DEFAULT_RATE_HZ,
        uhid: bool = False,
    ) -> None:
        with _translate_errors():
            self._host = (
                UhidEmulatorHost(find_driver(driver), rate_hz=rate_hz)
                if uhid
                else PtyEmulatorHost(find_driver(driver), paced=paced, rate_hz=rate_hz)
            )
        self.spec = str(self._host.spec)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._host.close()

    def play(self, signature: Signature) -> None:
        """Send `signature` and the OK tap or pause that ends it. Return after the last write."""
        with _translate_errors():
            self._host.play(signature)


def estimate_signature_rate_hz(signature: Signature) -> float:
    """Return the `rate_hz` at which an EmulatedPad plays `signature` without resampling."""
    return estimate_sample_rate_hz(signature)
