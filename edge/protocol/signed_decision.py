"""A decision signed by its terminal, as one line of text for a client to store."""

import base64
import re
from collections.abc import Mapping

import msgspec

from edge.common.crypto import (
    InvalidMessageError,
    PublicKeys,
    RandomId,
    SecretKeys,
    parse_unverified_message,
    sign_message,
    verify_message,
)
from edge.protocol.audit import LogPosition
from edge.protocol.errors import InvalidSignedDecisionError

# The prefix also stops a command line from parsing the text as an option.
_FORMAT_PREFIX = re.compile(r"^v[12]\.")


class SignedDecision(msgspec.Struct, frozen=True, omit_defaults=True):
    terminal_fingerprint: str = msgspec.field(name="terminal")
    request: str
    user: str
    subject_id: RandomId = msgspec.field(name="person")  # distinguishes enrolments of one user id
    decision: str
    reference: str | None  # the transaction reference
    till_time: str | None  # by the client's clock
    supervisor: str | None
    log_position: LogPosition = msgspec.field(name="entry")
    provisional: bool = False  # against an enrolment that the desktop had not accepted


def sign_decision(secret_keys: SecretKeys, decision: SignedDecision) -> str:
    signed = sign_message(secret_keys.signing_key, "verdict", decision)
    version = 2 if decision.provisional else 1  # That field is all that format 2 adds.
    return f"v{version}." + base64.urlsafe_b64encode(signed).decode()


def verify_signed_decision(
    text: str, keys_by_fingerprint: Mapping[str, PublicKeys]
) -> SignedDecision:
    try:
        signed = base64.urlsafe_b64decode(_FORMAT_PREFIX.sub("", text.strip()))
        unverified = parse_unverified_message("verdict", signed, SignedDecision)
        terminal_keys = keys_by_fingerprint[unverified.terminal_fingerprint]
        return verify_message(terminal_keys.verifying_key, "verdict", signed, SignedDecision)
    except ValueError, KeyError, InvalidMessageError:
        raise InvalidSignedDecisionError from None
