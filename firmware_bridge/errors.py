"""Pad errors. Each has a stable code, a cause and a remedy; `edge.pad` translates them."""

from enum import StrEnum


class FirmwareBridgeError(Exception):
    """The base of this package's errors. Branch on the class or on `code`, never on the message."""

    code: str

    def __init__(self, cause: str, remedy: str | None = None) -> None:
        super().__init__(f"{cause}; {remedy}" if remedy else cause)
        self.cause = cause
        self.remedy = remedy


class PadError(FirmwareBridgeError):
    """The pad, or its spec, cannot be used. Raise a subclass."""


class InvalidSpecError(PadError):
    """A pad spec has invalid syntax, an unknown driver or an invalid option."""

    code = "invalid_pad_spec"


class PadNotFoundError(PadError):
    code = "pad_not_found"


class DeviceNodeMissingError(PadNotFoundError):
    code = "device_node_missing"

    def __init__(self, path: str) -> None:
        super().__init__(f"there is no pad at {path}", "plug it in, or see `padsign-edge pads`")


class UnsupportedDeviceError(PadError):
    """The device is attached, but no driver can read it."""

    code = "unsupported_device"


class PadPermissionError(PadError):
    code = "pad_permission_denied"


class PortOpenError(PadError):
    """The device has no node, or its node cannot be opened as a port."""

    code = "port_open_failed"


class PadBusyError(PadError):
    """Another program holds the device. The condition may be temporary."""

    code = "pad_busy"

    def __init__(self, device: str) -> None:
        super().__init__(
            f"{device} is busy",
            "close the program that holds it (ModemManager, or a running `padsign-edge serve`)",
        )


class PadDisconnectedError(PadError):
    code = "pad_disconnected"

    def __init__(self, device: str) -> None:
        super().__init__(f"pad disconnected ({device})", "check its cable")


class CaptureInProgressError(PadError):
    code = "capture_in_progress"


class CommandRejectedError(PadError):
    """The pad is connected, but rejected a command or did not reply to it."""

    code = "command_rejected"


class ReportRejectedError(CommandRejectedError):
    code = "report_rejected"

    def __init__(self, device: str, report_id: int) -> None:
        super().__init__(f"{device}: the pad refused report {report_id:02x}", "plug it in again")


class ProtocolMismatchError(PadError):
    """The device sends data that the driver cannot decode as pen samples."""

    code = "protocol_mismatch"


class InvalidDescriptorError(PadError):
    code = "invalid_descriptor"

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"the HID report descriptor is damaged: {reason}", "reconnect or record it again"
        )


class InvalidRecordingError(PadError):
    code = "invalid_recording"


class ReaderFailedError(PadError):
    """The reader thread caught an unexpected exception."""

    code = "reader_failed"


class EmulationError(PadError):
    """An emulated pad cannot be created, or cannot play a signature."""

    code = "emulation_failed"


class CaptureFailure(StrEnum):
    """The values of `InvalidCaptureError.code`."""

    TIMEOUT = "capture_timeout"
    DOT_ONLY = "dot_only"
    PEN_RESTING = "pen_resting"
    TOO_LONG = "capture_too_long"
    REPORTS_LOST = "reports_lost"
    STARTED_EARLY = "signing_started_early"
    UNPLUGGED = "pad_unplugged"
    INVALID_DATA = "invalid_pad_data"
    TOO_MANY_CLEARS = "too_many_clears"
    EMPTY_RECORDING = "empty_recording"


class InvalidCaptureError(FirmwareBridgeError):
    """The pad works, but did not deliver a complete signature.

    The message is stored in the `reasons` of a `retry` decision, so keep its wording.
    """

    def __init__(self, code: CaptureFailure, cause: str, remedy: str | None = None) -> None:
        super().__init__(cause, remedy)
        self.code = code


class ReportQueueOverflowError(InvalidCaptureError):
    def __init__(self, received_reports: list[bytes]) -> None:
        super().__init__(
            CaptureFailure.REPORTS_LOST,
            "reports from the pad were lost while this computer was busy",
            "sign again",
        )
        self.received_reports = received_reports


class PadCancelledError(FirmwareBridgeError):
    """The signer or the caller cancelled the capture."""

    code = "capture_cancelled"
