"""The contents of update chunks, which the desktop sends to terminals."""

import hashlib
import hmac
import re

import msgspec

from edge.common.crypto import Digest, KeyBytes, RandomId
from edge.common.identifiers import get_comparison_key
from edge.verification.settings import FleetSettings

CHUNK_BYTES = 4 * 1024**2  # the approximate size of a chunk, which is held in memory whole


class TerminalRules(msgspec.Struct, frozen=True):
    settings: FleetSettings = FleetSettings()
    # The result of `compute_code_verifier`, by supervisor name.
    supervisor_verifiers: dict[str, Digest] = msgspec.field(
        name="supervisors", default_factory=dict
    )
    id_key: KeyBytes | None = None  # for `compute_id_tag`; None in format 1


class LockRecord(msgspec.Struct, frozen=True, array_like=True):
    """A user is locked while any of their locks is active. A release wins in any merge order."""

    subject_id: RandomId
    id: RandomId
    is_released: bool
    # Only the desktop releases such a lock. Format 1 recorded no origin, so this is the default.
    by_desktop: bool = True


class UserRecord(msgspec.Struct, frozen=True, array_like=True):
    """The state of one user. A group that the user has left receives only the current `groups`."""

    subject_id: RandomId  # generated at enrolment; an erased user who enrols again gets another
    groups: tuple[str, ...]
    name: str | None = None
    model: bytes = b""  # empty until the user is trained
    adapted_templates: tuple[bytes, ...] = ()
    locks: tuple[LockRecord, ...] = ()
    # The serial of the last push that had the user's previous reference signatures.
    replaced_after_serial: int | None = None


class Tombstone(msgspec.Struct, frozen=True, array_like=True):
    subject_id: RandomId
    tag: bytes  # the desktop's HMAC, which authenticates a tombstone that a terminal returns
    has_legal_hold: bool  # the user's signatures in the audit logs must be kept


class FleetUserId(msgspec.Struct, frozen=True, array_like=True):
    """An id that is in use in any group, so that no terminal enrols another user under it."""

    subject_id: RandomId
    tag: bytes | None  # None if the id is free again, because its enrolment was declined


class UpdateChunk(msgspec.Struct, frozen=True):
    rules: TerminalRules | None = None
    users: list[UserRecord] = []
    tombstones: list[Tombstone] = []
    fleet_ids: list[FleetUserId] = []


def compute_id_tag(id_key: bytes, name: str) -> bytes:
    """Return a keyed hash of 64 bits, which is equal for ids that are in conflict."""
    return hmac.digest(id_key, get_comparison_key(name).encode(), "sha256")[:8]


def compute_code_verifier(code: str) -> bytes:
    """A supervisor's code is 80 random bits, so an unsalted hash resists guessing."""
    normalised_code = re.sub(r"[\s-]", "", code).upper().translate(str.maketrans("OIL", "011"))
    return hashlib.sha256(
        b"padsign supervisor\0" + normalised_code.encode(errors="replace")
    ).digest()
