"""Approval of the pairing requests that terminals write to a USB drive."""

import logging
import re
from collections.abc import Sequence

from edge.common.identifiers import normalise_name, validate_new_name
from edge.errors import InvalidArgumentError
from edge.protocol.drive import UpdateDrive
from edge.protocol.errors import UpdateRejectedError
from edge.protocol.pairing import PairingRequest, verify_pairing_request
from trainer.fleet.errors import (
    PairingRequestMismatchError,
    RevokedTerminalKeyError,
    TerminalNameInUseError,
    UnknownPairingRequestError,
)
from trainer.workspace import terminals
from trainer.workspace.database import Workspace, normalise_group_names
from trainer.workspace.keyring import get_keyring
from trainer.workspace.terminals import TerminalRecord

logger = logging.getLogger(__name__)


def list_pairing_requests(workspace: Workspace, drive: UpdateDrive) -> list[PairingRequest]:
    """Return the valid requests on `drive` that are for this fleet and not yet approved."""
    known_terminals = terminals.get_terminals(workspace)
    fleet_fingerprint = get_keyring(workspace).fingerprint
    requests = (
        _read_request(drive, fingerprint)
        for fingerprint in drive.list_terminal_fingerprints("request")
        if fingerprint not in known_terminals
    )
    return [
        request
        for request in requests
        if request and request.fleet_fingerprint == fleet_fingerprint
    ]


def approve_pairing_request(
    workspace: Workspace,
    drive: UpdateDrive,
    terminal_name: str,
    fingerprint_input: str,
    *,
    groups: Sequence[str] = (),
    replace: bool = False,
) -> TerminalRecord:
    """Approve the request whose fingerprint the administrator read from the terminal itself."""
    terminal_name = normalise_name(terminal_name)
    fingerprint = _parse_fingerprint(fingerprint_input)
    request = _get_matching_request(workspace, drive, terminal_name, fingerprint)
    with workspace.open_transaction():
        if fingerprint in terminals.list_revoked_fingerprints(workspace):
            raise RevokedTerminalKeyError
        known_terminals = terminals.get_terminals(workspace)
        namesakes = [other for other in known_terminals.values() if other.name == terminal_name]
        if not namesakes:
            validate_new_name(terminal_name)
        for namesake in namesakes:
            if namesake.is_revoked or namesake.keys.fingerprint == fingerprint:
                continue
            if not replace:
                raise TerminalNameInUseError(terminal_name)
            groups = groups or namesake.groups
            terminals.revoke_terminal(workspace, namesake)
        initial_groups = normalise_group_names(groups)
        known_groups = {group for other in known_terminals.values() for group in other.groups}
        workspace.validate_new_groups(set(initial_groups) - known_groups)
        terminal = known_terminals.get(fingerprint) or TerminalRecord(
            name=terminal_name,
            keys=request.keys,
            groups=initial_groups,
            historical_groups=initial_groups,
            approval_revision=workspace.get_revision(),
        )
        terminal.name = terminal_name
        terminals.set_terminal_groups(workspace, terminal, groups or terminal.groups)
    logger.info("approved terminal %s", fingerprint)
    return terminal


def _parse_fingerprint(fingerprint_input: str) -> str:
    """Return the canonical form. The input may have any letter case and separators."""
    digits = re.sub(r"[-:\s]", "", fingerprint_input)
    if not re.fullmatch(r"[0-9a-fA-F]{32}", digits):
        raise InvalidArgumentError(
            f"{fingerprint_input!r} is no fingerprint", "type all 32 digits that the terminal shows"
        )
    return bytes.fromhex(digits).hex("-", 2)


def _get_matching_request(
    workspace: Workspace, drive: UpdateDrive, terminal_name: str, fingerprint: str
) -> PairingRequest:
    drive.require_mounted()
    request = _read_request(drive, fingerprint)
    if request is None:
        raise UnknownPairingRequestError(
            f"{drive.root} has no request with the fingerprint {fingerprint}",
            "check it against the terminal's, or run `padsign-edge pair` there with this drive",
        )
    if request.fleet_fingerprint != get_keyring(workspace).fingerprint:
        raise PairingRequestMismatchError(
            "that terminal pinned another fleet's key",
            "delete its state directory, and pair it with a USB drive from this desktop",
        )
    if request.name != terminal_name:
        raise PairingRequestMismatchError(
            f"that request is from {request.name!r}, not {terminal_name!r}", "check the name"
        )
    return request


def _read_request(drive: UpdateDrive, fingerprint: str) -> PairingRequest | None:
    """Return None if the request is missing, invalid, or signed by another key."""
    try:
        request = verify_pairing_request(drive.read_pairing_request(fingerprint))
    except UpdateRejectedError as error:
        logger.debug("ignored the pairing request of %s: %s", fingerprint, error.code)
        return None
    return request if request and request.keys.fingerprint == fingerprint else None
