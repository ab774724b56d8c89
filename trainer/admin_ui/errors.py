"""The errors of the administration UI itself."""

from edge.errors import PadsignError


class PortUnavailableError(PadsignError):
    code = "admin_port_unavailable"

    def __init__(self, port: int, reason: str | None) -> None:
        super().__init__(
            f"port {port} cannot be used ({reason})", "choose another, or leave out --port"
        )


class DriveNotSelectedError(PadsignError):
    code = "drive_not_selected"

    def __init__(self) -> None:
        super().__init__(
            "no USB drive is selected", "insert one and choose it, or type its whole path"
        )


class JobRunningError(PadsignError):
    code = "job_running"

    def __init__(self) -> None:
        super().__init__("an update or a removal is in progress", "wait for it to end")


class JobCancelledError(PadsignError):
    code = "job_cancelled"

    def __init__(self) -> None:
        super().__init__("the update was stopped", "the next one continues from there")


class EnrolmentSessionEndedError(PadsignError):
    code = "enrolment_session_ended"

    def __init__(self) -> None:
        super().__init__("this enrolment has ended", "close it and start again")


class InputDeviceChangedError(PadsignError):
    code = "input_device_changed"

    def __init__(self) -> None:
        super().__init__(
            "the earlier signatures were made with another device",
            "use that device, or start again",
        )
