"""Audit log entries and the check of their hash chain, for both a terminal and the desktop.

An entry holds no personal data, only the digest of its detail, so that the detail can be erased.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal

import msgspec

from edge.common.crypto import (
    Digest,
    InvalidMessageError,
    PublicKeys,
    RandomId,
    compute_digest,
    verify_message,
)
from edge.verification.calibration import MethodCalibration

AuditEntryKind = Literal["verification", "enrolment", "unlock", "override", "update"]


class LogPosition(msgspec.Struct, frozen=True, array_like=True):
    """The number and hash of an entry. The default is the position before the first entry."""

    number: int = 0
    hash: Digest = bytes(32)


class ComparisonRecord(msgspec.Struct, frozen=True):
    """All that a decision used apart from the model and the probe. Format 1 has none."""

    method: str
    policy: str
    failure_count: int  # consecutive non-matches before this attempt, which raise the threshold
    population: str  # of the calibration
    calibration: MethodCalibration  # of `method`, with this user's own parameters
    scores: dict[str, float]  # the comparison scores that `method` read
    adapted_templates: tuple[Digest, ...]  # of the serialised traces, in the order of their use


class AuditDetail(msgspec.Struct, frozen=True, omit_defaults=True):
    """The personal data of an entry, sealed to the desktop."""

    user: str
    request: str
    reference: str | None = None  # the transaction reference
    reasons: tuple[str, ...] = ()
    log10_lr: float | None = None
    signatures: bytes | None = None  # serialised
    # Whether template adaptation added the probe, and the serialised trace that it added.
    is_adapted: bool = msgspec.field(name="refreshed", default=False)
    adapted_template: bytes | None = msgspec.field(name="template", default=None)
    comparison: ComparisonRecord | None = None

    def to_dict(self) -> dict[str, object]:
        return {
            "user": self.user,
            "request": self.request,
            "reference": self.reference,
            "reasons": self.reasons,
            "log10_lr": None if self.log10_lr is None else round(self.log10_lr, 4),
            "has_ink": bool(self.signatures),
        }


class AuditEntry(msgspec.Struct, frozen=True, omit_defaults=True):
    number: int
    previous_hash: Digest = msgspec.field(name="previous")
    kind: AuditEntryKind
    outcome: str
    # `clock` may be wrong, so the boot id, the uptime, the update's serial and the client's time
    # are recorded too.
    clock: str
    boot: str
    uptime_s: float
    update: int
    key_generation: int = msgspec.field(name="generation")  # that the detail is sealed to
    till_time: str | None = None
    subject_id: RandomId | None = msgspec.field(name="person", default=None)
    model: str | None = None  # see compute_model_version
    supervisor: str | None = None
    note: str | None = None
    detail_digest: Digest | None = msgspec.field(name="detail", default=None)

    def to_dict(self) -> dict[str, object]:
        return {
            "number": self.number,
            "kind": self.kind,
            "outcome": self.outcome,
            "clock": self.clock,
            "till_time": self.till_time,
            "boot": self.boot,
            "uptime_s": self.uptime_s,
            "update": self.update,
            "model": self.model,
            "supervisor": self.supervisor,
            "note": self.note,
        }


class SignedEntry(msgspec.Struct, frozen=True, array_like=True):
    """An entry as it is stored and uploaded."""

    signed: bytes  # by the terminal
    sealed_detail: bytes | None

    @property
    def hash(self) -> bytes:
        return compute_digest(self.signed)

    def verify_entry(self, terminal_keys: PublicKeys) -> AuditEntry | None:
        """Return None unless the terminal with `terminal_keys` signed the entry."""
        verifying_key = terminal_keys.verifying_key
        try:
            return verify_message(verifying_key, "audit entry", self.signed, AuditEntry)
        except InvalidMessageError:
            return None


def compute_model_version(model: bytes) -> str:
    return compute_digest(model)[:8].hex()


def check_hash_chain(
    rows: Iterable[tuple[int, SignedEntry]],
    terminal_keys: PublicKeys,
    bounds: tuple[LogPosition, LogPosition],
    is_erased: Callable[[bytes], bool],
    lost_ranges: Sequence[tuple[int, int]] = (),
) -> Iterator[str]:
    """Yield the problems of `rows`, which must start after `bounds[0]` and reach `bounds[1]`.

    `lost_ranges` are the first and last numbers of entries that are already known to be missing.
    """
    previous, last = bounds
    has_reached_last = previous == last
    is_previous_valid = True  # Otherwise its hash is not compared.
    for number, record in rows:
        entry = record.verify_entry(terminal_keys)
        is_valid = entry is not None and entry.number == number
        if number == previous.number:
            yield f"there are two entries {number}: the terminal's card was put back from a copy"
        elif number != previous.number + 1:
            yield from _describe_gap(previous.number + 1, number - 1, lost_ranges)
        elif entry and is_valid and is_previous_valid and entry.previous_hash != previous.hash:
            yield f"entry {number} does not follow the one before it"
        if problem := _find_entry_problem(number, entry, record.sealed_detail, is_erased):
            yield problem
        previous = LogPosition(number, record.hash)
        is_previous_valid = is_valid
        has_reached_last = has_reached_last or previous == last
    if previous.number < last.number:
        yield from _describe_gap(previous.number + 1, last.number, lost_ranges)
    elif is_previous_valid and not has_reached_last:
        yield f"entry {last.number} was replaced"


def _describe_gap(first: int, last: int, lost_ranges: Sequence[tuple[int, int]]) -> Iterator[str]:
    if any(start <= first and last <= end for start, end in lost_ranges):
        return
    yield f"entry {first} is missing" if first == last else f"entries {first}-{last} are missing"


def _find_entry_problem(
    number: int,
    entry: AuditEntry | None,
    sealed_detail: bytes | None,
    is_erased: Callable[[bytes], bool],
) -> str | None:
    """`number` is that of the row. `entry` is None if its signature is wrong."""
    if entry is None:
        return f"entry {number} was edited"
    if entry.number != number:
        return f"entry {entry.number} was moved to position {number}"
    if sealed_detail is not None:
        if compute_digest(sealed_detail) != entry.detail_digest:
            return f"the detail of entry {number} was edited"
    elif entry.detail_digest and not is_erased(entry.subject_id or b""):
        return f"the detail of entry {number} was removed, though its user was not erased"
    return None
