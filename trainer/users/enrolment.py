"""Enrolment on the desktop: read a user's references from files or a pad, and store them."""

import logging
import stat
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edge.cli.enrolment_prompt import IncompleteAction
from edge.common.identifiers import normalise_name
from edge.common.serialisation import serialise_value
from edge.enrolment.progress import MIN_REFERENCE_COUNT, REQUIRED_REFERENCE_COUNT, describe_progress
from edge.enrolment.quality import MAX_REFERENCES, assess_quality
from edge.enrolment.session import EnrolmentSession
from edge.errors import AcquisitionError, PadsignError, describe_error
from edge.formats import read_signature
from edge.pad import CaptureCancelledError, Pad, PadUnavailableError
from edge.plain_text import Lines
from edge.signature import Signature
from trainer.common.paths import get_natural_sort_key, is_system_file
from trainer.users.errors import (
    EnrolmentDiscardedError,
    EnrolmentTargetRemovedError,
    NoSignatureFilesError,
    ReferenceCountError,
    UnreadableReferencesError,
)
from trainer.workspace.database import Workspace, normalise_group_names

logger = logging.getLogger(__name__)

type SignatureReader = tuple[str, Callable[[], Signature]]  # a file's name and its read function

_WEAK_ADVICE = " (the signatures differ much; more of them, signed with care, would help)"


@dataclass(frozen=True, slots=True)
class UserEnrolmentResult:
    """The field names are the keys of `padsign enroll --json`."""

    user: str
    references: int  # the number stored
    strength: str  # the quality grade
    dropped: dict[str, str]  # the reason, by file name
    changed: bool

    def format_text(self) -> str:
        lines = [
            f"{self.user}: left out {file_name}: {reason}"
            for file_name, reason in self.dropped.items()
        ]
        state = "enrolled" if self.changed else "already enrolled"
        advice = _WEAK_ADVICE if self.strength == "weak" else ""
        summary = f"{state} from {self.references} signatures; strength: {self.strength}{advice}"
        return Lines(*lines, f"{self.user}: {summary}")


@dataclass(frozen=True, slots=True)
class EnrolmentTarget:
    """The user whom the references are for, as validated before any signature is captured."""

    user: str
    replace: bool
    groups: Sequence[str]
    existing_row_id: int | None  # A later user with the same id has another row id.

    def check_not_removed(self, workspace: Workspace) -> None:
        if self.existing_row_id and workspace.find_user_row_id(self.user) != self.existing_row_id:
            raise EnrolmentTargetRemovedError

    def store_references(self, workspace: Workspace, references: Sequence[Signature]) -> bool:
        """Return whether anything changed."""
        if self.replace and self.existing_row_id:
            serialised_references = serialise_value(tuple(references))
            with workspace.open_transaction():  # `enrol_user` would add a removed user again.
                self.check_not_removed(workspace)
                is_changed = workspace.update_enrolment(
                    self.existing_row_id, serialised_references, self.groups
                )
        else:
            is_changed = workspace.enrol_user(
                self.user, references, replace=self.replace, groups=self.groups
            )
        if is_changed:
            logger.info("enrolled a user with %d references", len(references))
        return is_changed


def create_target(
    workspace: Workspace, user_name: str, replace: bool, groups: Sequence[str] = ()
) -> EnrolmentTarget:
    """Raise PadsignError for a new id or a group name that cannot be stored."""
    user_name = normalise_name(user_name)
    existing_row_id = workspace.find_user_row_id(user_name)
    if existing_row_id is None:
        workspace.validate_new_user_name(user_name)
    workspace.validate_new_groups(normalise_group_names(groups))
    return EnrolmentTarget(user_name, replace, groups, existing_row_id)


def list_user_directories(directory: Path) -> list[Path]:
    user_directories = _list_entries(directory, stat.S_ISDIR)
    if not user_directories:
        raise NoSignatureFilesError(
            f"{directory} has no subdirectories", "put each user's files in one of their own"
        )
    return user_directories


def list_signature_files(user_directory: Path) -> list[Path]:
    paths = _list_entries(user_directory, stat.S_ISREG)
    if not paths:
        raise NoSignatureFilesError(
            "their directory has no files", "put the signatures directly in it"
        )
    return paths


def _list_entries(directory: Path, has_type: Callable[[int], bool]) -> list[Path]:
    """Include entries whose type is unreadable, so that reading them reports the error."""

    def is_included(path: Path) -> bool:
        if is_system_file(path.name):
            return False
        try:
            return has_type(path.stat().st_mode)
        except OSError:
            return True

    paths = filter(is_included, directory.iterdir())
    return sorted(paths, key=lambda path: get_natural_sort_key(path.name))


def enrol_from_files(
    workspace: Workspace, target: EnrolmentTarget, paths: Sequence[Path]
) -> UserEnrolmentResult:
    readers = [(str(path), partial(read_signature, path)) for path in paths]
    return enrol_from_readers(workspace, target, readers)


def enrol_from_readers(
    workspace: Workspace, target: EnrolmentTarget, readers: Sequence[SignatureReader]
) -> UserEnrolmentResult:
    """No reader is called if there are too many."""
    if not MIN_REFERENCE_COUNT <= len(readers) <= MAX_REFERENCES:
        raise ReferenceCountError(
            f"{len(readers)} signatures were given",
            f"give {MIN_REFERENCE_COUNT} to {MAX_REFERENCES}, usually {REQUIRED_REFERENCE_COUNT}",
        )
    file_names = [file_name for file_name, _ in readers]
    signatures = _read_signatures(readers)
    assessment = assess_quality(signatures)
    if assessment.quality_grade is None:
        raise assessment.create_error(file_names)
    drop_reasons = {
        file_names[index]: reason for index, reason in sorted(assessment.rejection_reasons.items())
    }
    references = [signatures[index] for index in assessment.accepted_indices]
    is_changed = target.store_references(workspace, references)
    return UserEnrolmentResult(
        target.user, len(references), assessment.quality_grade, drop_reasons, is_changed
    )


def _read_signatures(readers: Sequence[SignatureReader]) -> list[Signature]:
    """Raise one UnreadableReferencesError that names every unreadable file."""
    signatures = []
    messages = []
    for file_name, read_file in readers:
        try:
            signatures.append(read_file())
        except (PadsignError, OSError) as error:
            message = describe_error(error)
            messages.append(message if file_name in message else f"{file_name}: {message}")
    if len(messages) > 1:
        raise UnreadableReferencesError(
            f"{len(messages)} of the {len(readers)} files cannot be read", details=messages
        )
    if messages:
        raise UnreadableReferencesError(messages[0])
    return signatures


def enrol_from_pad(
    workspace: Workspace,
    user_name: str,
    pad_spec: str,
    replace: bool,
    print_message: Callable[[str], None],
    groups: Sequence[str] = (),
    *,
    accept_fewer: bool = False,
    choose_action: Callable[[int], IncompleteAction] | None = None,
) -> UserEnrolmentResult:
    """Capture until REQUIRED_REFERENCE_COUNT signatures pass the quality assessment together.

    If signing stops early, `choose_action` gets the signature count. Without it, that is an error.
    """
    target = create_target(workspace, user_name, replace, groups)
    if not replace:
        workspace.validate_new_user_name(target.user)  # Fail before any signature is captured.
    session = EnrolmentSession()
    with Pad(pad_spec) as pad:
        while error := _capture_until_stopped(pad, session, print_message):
            signature_count = len(session.accepted_samples)
            if not signature_count:
                raise error
            can_store = bool(session.quality_grade) and not isinstance(error, CaptureCancelledError)
            if accept_fewer and can_store:
                print_message(str(error))
                break
            discard_message = f"{describe_progress(signature_count)} taken, and not stored"
            if choose_action is None:
                remedy = "enrol again"
                if can_store:
                    remedy += f", with --accept-fewer if {MIN_REFERENCE_COUNT} or more will do"
                raise EnrolmentDiscardedError(f"{error}. {discard_message}", remedy)
            print_message(str(error))
            action = choose_action(signature_count)
            if action == "discard":
                raise EnrolmentDiscardedError(discard_message)
            if action == "store":
                break
    return enrol_from_session(workspace, target, session)


def _capture_until_stopped(
    pad: Pad, session: EnrolmentSession, print_message: Callable[[str], None]
) -> PadsignError | None:
    """Return the error that left `session` incomplete, or None."""

    def capture_signature(number: int) -> Signature:
        prompt = f"Signature {number} of {REQUIRED_REFERENCE_COUNT}"
        return pad.capture(prompt=prompt, on_ready=partial(print_message, f"{prompt}: sign now."))

    try:
        session.capture_remaining(capture_signature, lambda reasons: print_message(Lines(*reasons)))
    except (AcquisitionError, PadUnavailableError, CaptureCancelledError) as error:
        return error
    except KeyboardInterrupt:
        print_message(f"{describe_progress(len(session.accepted_samples))} discarded")
        raise
    return None


def enrol_from_session(
    workspace: Workspace, target: EnrolmentTarget, session: EnrolmentSession
) -> UserEnrolmentResult:
    quality_grade = session.require_quality_grade()
    references = session.accepted_samples
    is_changed = target.store_references(workspace, references)
    return UserEnrolmentResult(target.user, len(references), quality_grade, {}, is_changed)
