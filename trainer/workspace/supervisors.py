"""The stored credentials of supervisors."""

from collections.abc import Sequence

import msgspec

from edge.common.crypto import Digest, compute_fingerprint
from trainer.workspace.database import Workspace


class SupervisorRecord(msgspec.Struct, frozen=True):
    code_digest: Digest = msgspec.field(name="verifier")
    groups: tuple[str, ...]  # If it is empty, the code is valid at every terminal.

    @property
    def code_fingerprint(self) -> str:
        return compute_fingerprint(self.code_digest)

    def is_authorised_for(self, groups: Sequence[str]) -> bool:
        return not self.groups or not set(self.groups).isdisjoint(groups)


def read_supervisor_records(workspace: Workspace) -> dict[str, SupervisorRecord]:
    """Return each supervisor's latest credential by name, including the revoked ones."""
    rows = workspace.sql.execute("SELECT name, supervisor FROM supervisors")
    return {name: workspace.decode("supervisor", data, SupervisorRecord) for name, data in rows}


def save_supervisor(workspace: Workspace, name: str, supervisor: SupervisorRecord) -> None:
    data = workspace.encode("supervisor", supervisor)
    workspace.execute_write("REPLACE INTO supervisors VALUES (?, ?)", name, data)
