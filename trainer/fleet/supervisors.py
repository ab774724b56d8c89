"""Supervisors' credentials. A code is shown once; the desktop and terminals keep only its hash."""

import logging
import secrets
from collections.abc import Sequence

from edge.common.identifiers import normalise_name, validate_new_name
from edge.protocol.payloads import compute_code_verifier
from trainer.fleet.errors import SupervisorExistsError, UnknownSupervisorError
from trainer.workspace.database import Workspace, normalise_group_names
from trainer.workspace.supervisors import SupervisorRecord, read_supervisor_records, save_supervisor
from trainer.workspace.terminals import add_revoked_fingerprint, list_revoked_fingerprints

logger = logging.getLogger(__name__)

_CODE_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"  # Crockford's base 32 has no look-alikes.
_CODE_BLOCK_COUNT = 4
_CODE_BLOCK_CHARACTERS = 4


def get_supervisors(workspace: Workspace) -> dict[str, SupervisorRecord]:
    """Return the credentials that are not revoked, by name."""
    revoked_fingerprints = set(list_revoked_fingerprints(workspace))
    return {
        name: supervisor
        for name, supervisor in read_supervisor_records(workspace).items()
        if supervisor.code_fingerprint not in revoked_fingerprints
    }


def issue_supervisor_code(workspace: Workspace, name: str, groups: Sequence[str] = ()) -> str:
    """Return a new code, which is valid in `groups`, or at every terminal if that is empty."""
    name = normalise_name(name)
    validate_new_name(name)
    authorised_groups = normalise_group_names(groups) if groups else ()
    workspace.validate_new_groups(authorised_groups)
    code = _generate_code()
    supervisor = SupervisorRecord(compute_code_verifier(code), authorised_groups)
    with workspace.open_transaction():
        if name in get_supervisors(workspace):
            raise SupervisorExistsError(name)
        save_supervisor(workspace, name, supervisor)
    logger.info("issued a supervisor code")
    return code


def _generate_code() -> str:
    blocks = [
        "".join(secrets.choice(_CODE_ALPHABET) for _ in range(_CODE_BLOCK_CHARACTERS))
        for _ in range(_CODE_BLOCK_COUNT)
    ]
    return "-".join(blocks)


def revoke_supervisor_code(workspace: Workspace, name: str) -> None:
    with workspace.open_transaction():
        supervisor = get_supervisors(workspace).get(normalise_name(name))
        if supervisor is None:
            raise UnknownSupervisorError(name)
        add_revoked_fingerprint(workspace, supervisor.code_fingerprint)
    logger.info("revoked a supervisor code")
