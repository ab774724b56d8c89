"""The requests and events of the client API.

The OpenAPI document is generated from these types, including their docstrings. The name of a
request class is its `kind`, and the name of an event class is its `event`, both in lower case.
"""

import uuid
from datetime import datetime
from typing import Annotated, Literal, cast

from msgspec import Meta, Struct, field, json, structs

from edge.common.crypto import compute_digest
from edge.common.identifiers import MAX_NAME_CHARACTERS, normalise_name, validate_new_name
from edge.protocol.audit import AuditEntryKind
from edge.verification.policy import MAX_ATTEMPTS

_UNPRINTABLE_RANGES = r"\x00-\x1f\x7f-\x9f\u2028\u2029"
# This only documents the constraint. `normalise_name` enforces it, after Unicode normalisation.
_NAME_SCHEMA = {
    "maxLength": MAX_NAME_CHARACTERS,
    "pattern": rf"^[^\s{_UNPRINTABLE_RANGES}][^{_UNPRINTABLE_RANGES}]*$",
}
NameString = Annotated[str, Meta(min_length=1, extra_json_schema=_NAME_SCHEMA)]
ClientTime = Annotated[datetime, Meta(extra_json_schema={"format": "date-time"})]
RequestId = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._:-]{0,99}(?![\s\S])")]
Decision = Literal["accept", "reject", "retry", "override"]
BoundedText = Annotated[str, Meta(max_length=500)]
RepeatedFlag = Annotated[bool, Meta(description="This is the stored result of an earlier request.")]
ReasonCodes = Annotated[
    tuple[str, ...],
    Meta(description="For a retry, a stable code for each of `reasons`. Otherwise empty."),
]


class Credential(Struct, forbid_unknown_fields=True):
    """A supervisor's name, and the code that the desktop issued to them."""

    name: NameString
    code: Annotated[str, Meta(max_length=100)]

    def __post_init__(self) -> None:
        self.name = normalise_name(self.name)


class Request(Struct, kw_only=True, forbid_unknown_fields=True):
    user: NameString
    id: RequestId = field(default_factory=lambda: str(uuid.uuid4()))
    reference: BoundedText | None = None
    time: ClientTime | None = None
    name: Annotated[str, Meta(max_length=MAX_NAME_CHARACTERS)] | None = None

    def __post_init__(self) -> None:
        self.user = normalise_name(self.user)

    @classmethod
    def get_kind(cls) -> AuditEntryKind:
        return cast(AuditEntryKind, cls.__name__.lower())

    @property
    def request_digest(self) -> bytes:
        """The digest of the fields that must be equal in all requests with this `id`."""
        return compute_digest(json.encode((self.get_kind(), self.user, self.reference)))

    @property
    def till_time(self) -> str | None:
        return self.time.isoformat() if self.time else None


class Verification(Request, kw_only=True):
    """Capture a signature, and verify it against the user's model."""

    tries: Annotated[int, Meta(ge=1, le=MAX_ATTEMPTS)] = MAX_ATTEMPTS


class SupervisedRequest(Request, kw_only=True):
    supervisor: Credential


class Enrolment(SupervisedRequest, kw_only=True):
    """Capture five reference signatures of a new user, whom this terminal can then verify.

    If capture stops early, the signatures are kept for ten minutes, and the next enrolment of
    that user by that supervisor resumes from them.
    """

    accept_fewer: Annotated[
        bool,
        Meta(description="Store three or four signatures: those kept, or if capture stops early."),
    ] = False
    discard: Annotated[
        bool, Meta(description="Only discard the kept signatures. The result is `cancelled`.")
    ] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_new_name(self.user)
        if self.accept_fewer and self.discard:
            raise ValueError("`accept_fewer` and `discard` are both true; set only one")


class Unlock(SupervisedRequest, kw_only=True):
    """End a user's lockout or lockout delay."""


class Override(SupervisedRequest, kw_only=True):
    """Approve a user on a supervisor's authority, without a signature."""

    reason: BoundedText | None = None


class Event(Struct, tag_field="event", tag=str.lower, frozen=True):
    pass


class Started(Event, frozen=True):
    """The request has become the active request."""

    kind: str
    id: str
    user: str
    name: str | None


class Ready(Event, frozen=True):
    """Capture has started. `number` and `of` count the tries or the reference signatures."""

    number: int
    of: int


class Ink(Event, frozen=True):
    """New points. Each has x and y in millimetres, and whether it starts a stroke."""

    points: list[tuple[float, float, bool]]


class Cleared(Event, frozen=True):
    """The signer cleared the ink."""


class Retry(Event, frozen=True):
    """The capture was unusable. It does not count as a try."""

    reasons: tuple[str, ...]
    reason_codes: ReasonCodes = ()


class Miss(Event, frozen=True):
    """The signature was a non-match, and another try follows."""

    reasons: tuple[str, ...]
    tries_left: int


class Verdict(Event, frozen=True):
    """The result of a verification or an override. Keep `signed` with the transaction."""

    id: str
    user: str
    decision: Decision
    reasons: tuple[str, ...]
    reference: str | None
    signed: str
    repeated: RepeatedFlag = False
    provisional: Annotated[
        bool, Meta(description="The administrator has not yet accepted the user's enrolment.")
    ] = False
    locked: Annotated[bool, Meta(description="This rejection has locked the user.")] = False
    retry_after_s: Annotated[
        int | None, Meta(description="The lockout delay that this rejection has started.")
    ] = None
    reason_codes: ReasonCodes = ()


class Enrolled(Event, frozen=True):
    """The result of an enrolment."""

    id: str
    user: str
    strength: str
    signature_count: Annotated[
        int | None, Meta(description="3 to 5; null in a result that an older release stored.")
    ] = None
    repeated: RepeatedFlag = False


class Unlocked(Event, frozen=True):
    """The result of an unlock."""

    id: str
    user: str
    repeated: RepeatedFlag = False


class Error(Event, frozen=True, omit_defaults=True):
    """The request was rejected, was cancelled or failed. No user was accepted."""

    code: str
    message: str
    retry_after_s: int | None = None
    signature_count: Annotated[
        int | None, Meta(description="How many signatures an incomplete enrolment has kept.")
    ] = None


class Idle(Event, frozen=True):
    """Sent only to the screen: no request is active."""

    terminal_name: str = field(name="terminal")
    is_pad_connected: bool = field(name="pad")


class Reset(Event, frozen=True):
    """Sent only to the screen: remove the outcome of the previous request."""


class DriveNotice(Event, frozen=True, tag="stick"):
    """Sent only to the screen: the state of an update from a USB drive."""

    phase: Literal["working", "done", "refused", "gone"]
    fraction: float = 1.0
    message: str = ""
    is_removable: bool = field(name="pull", default=False)  # All writes to the drive are complete.
    is_mounted: bool = False  # The drive must be ejected before it is removed.
    duration_s: float | None = None  # Set if no `gone` notice will follow.


ResultEvent = Verdict | Enrolled | Unlocked | Error
ClientEvent = Started | Ready | Ink | Cleared | Retry | Miss | ResultEvent


class PadHealth(Struct, frozen=True):
    connected: bool
    model: str | None
    problem: str | None


class Health(Struct, frozen=True):
    """`ok` is true if a pad is connected and the disk has space for the audit log."""

    ok: bool
    busy: bool
    disk_full: bool
    pad: PadHealth
    name: str
    fingerprint: str
    update: int
    users: int


class IdempotencyRecord(Struct, frozen=True):
    """A stored result, for a client that repeats its request."""

    request_digest: bytes = field(name="purpose")
    result: ResultEvent
    # Format 1 has none of the following fields, so its results cannot be repeated.
    deadline_s: float = 0.0  # in running time
    subject_id: bytes = field(name="person", default=b"")
    lock_ids: frozenset[bytes] = frozenset()  # the user's locks when the result was stored

    def get_repeated_result(self) -> ResultEvent:
        if isinstance(self.result, Error):
            return self.result
        return structs.replace(self.result, repeated=True)
