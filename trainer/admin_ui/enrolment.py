"""Enrolment sessions. Nothing is stored until one is complete, or the clerk ends it early."""

import secrets
import threading
from dataclasses import dataclass, field

import msgspec

from edge.enrolment.progress import REQUIRED_REFERENCE_COUNT
from edge.enrolment.session import EnrolmentSession
from trainer.admin_ui.errors import EnrolmentSessionEndedError, InputDeviceChangedError
from trainer.admin_ui.pointer import PointerSource
from trainer.admin_ui.sources import CaptureStream, PadSource, UploadedFile
from trainer.admin_ui.users import GroupNames, UserRequest, create_preview
from trainer.users.enrolment import (
    EnrolmentTarget,
    UserEnrolmentResult,
    create_target,
    enrol_from_readers,
    enrol_from_session,
)
from trainer.workspace.database import Workspace

_MAX_SESSION_COUNT = 8  # A tab that is closed does not discard its session.


class StartEnrolmentRequest(UserRequest):
    groups: GroupNames
    replace: bool = False


class EnrolmentSessionRequest(msgspec.Struct):
    session_id: str


class EnrolmentSampleRequest(EnrolmentSessionRequest):
    source: PadSource | PointerSource


class EnrolmentFilesRequest(EnrolmentSessionRequest):
    files: list[UploadedFile]


@dataclass(slots=True)
class _EnrolmentState:
    target: EnrolmentTarget
    session: EnrolmentSession = field(default_factory=EnrolmentSession)
    device_type: str = ""  # "pad", or a pointer type.
    lock: threading.Lock = field(default_factory=threading.Lock)
    result: UserEnrolmentResult | None = None  # Set when the samples are stored.

    def describe_progress(self) -> dict[str, object]:
        return {
            "previews": [create_preview(sample) for sample in self.session.accepted_samples],
            "reasons": [],
            "quality_grade": self.session.quality_grade,
            "device_type": self.device_type,
            "result": _describe_result(self.result) if self.result else None,
        }


def _describe_result(result: UserEnrolmentResult) -> dict[str, object]:
    return {
        "reference_count": result.references,
        "quality_grade": result.strength,
        "dropped": result.dropped,
    }


class EnrolmentSessionManager:
    def __init__(self) -> None:
        self._states: dict[str, _EnrolmentState] = {}  # By session id, oldest first.

    def start_session(
        self, workspace: Workspace, request: StartEnrolmentRequest
    ) -> dict[str, object]:
        """Validate the user id and the groups before the user signs."""
        target = create_target(workspace, request.user, request.replace, request.groups)
        if request.replace:
            workspace.get_user_row_id(target.user)  # Raises unless the user is enrolled.
        else:
            workspace.validate_new_user_name(target.user)
        session_id = secrets.token_hex(8)
        self._states[session_id] = _EnrolmentState(target)
        for evicted_id in list(self._states)[:-_MAX_SESSION_COUNT]:
            self._states.pop(evicted_id, None)
        return {
            "session_id": session_id,
            "user": target.user,
            "required_count": REQUIRED_REFERENCE_COUNT,
        }

    def discard_session(self, _: Workspace, request: EnrolmentSessionRequest) -> None:
        self._states.pop(request.session_id, None)

    def add_sample(
        self, workspace: Workspace, request: EnrolmentSampleRequest, capture_stream: CaptureStream
    ) -> dict[str, object]:
        """Capture and assess one sample, and store the references if it completes the session."""
        state = self._get_storable_state(workspace, request.session_id)
        with state.lock:
            # The session may have ended while this thread waited for the lock.
            self._get_storable_state(workspace, request.session_id)
            session = state.session
            source = request.source
            device_type = source.pointer_type if isinstance(source, PointerSource) else "pad"
            if session.accepted_samples and device_type != state.device_type:
                raise InputDeviceChangedError
            state.device_type = device_type
            prompt = f"Signature {len(session.accepted_samples) + 1} of {REQUIRED_REFERENCE_COUNT}"
            reasons = session.capture_sample(
                lambda: capture_stream.acquire_signature(source, prompt)
            )
            stop_reason = session.stop_reason
            if stop_reason:
                session.reset_attempts()  # The page asks the clerk before it sends another sample.
            if session.is_complete:
                self._store_references(workspace, request.session_id)
            return state.describe_progress() | {"reasons": reasons, "stop_reason": stop_reason}

    def get_progress(self, _: Workspace, request: EnrolmentSessionRequest) -> dict[str, object]:
        """Wait for a sample that is being assessed, because it may complete the session."""
        state = self._get_state(request.session_id)
        with state.lock:
            return state.describe_progress()

    def store_samples(
        self, workspace: Workspace, request: EnrolmentSessionRequest
    ) -> dict[str, object]:
        """Enrol the user from the samples of an incomplete session."""
        state = self._get_state(request.session_id)
        with state.lock:
            self._store_references(workspace, request.session_id)
            return state.describe_progress()

    def enrol_from_uploads(
        self, workspace: Workspace, request: EnrolmentFilesRequest
    ) -> dict[str, object]:
        target = self._get_storable_state(workspace, request.session_id).target
        readers = [(file.name, file.to_signature) for file in request.files]
        result = enrol_from_readers(workspace, target, readers)
        self.discard_session(workspace, request)
        return _describe_result(result)

    def _store_references(self, workspace: Workspace, session_id: str) -> None:
        """Look the session up again, because the clerk may have discarded it during a capture."""
        state = self._get_storable_state(workspace, session_id)
        state.result = enrol_from_session(workspace, state.target, state.session)

    def _get_state(self, session_id: str) -> _EnrolmentState:
        state = self._states.get(session_id)
        if state is None:
            raise EnrolmentSessionEndedError
        return state

    def _get_storable_state(self, workspace: Workspace, session_id: str) -> _EnrolmentState:
        """Raise if the session is discarded or stored, or if its user has been removed."""
        state = self._get_state(session_id)
        if state.result:
            raise EnrolmentSessionEndedError
        state.target.check_not_removed(workspace)
        return state
