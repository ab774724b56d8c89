"""A finished erasure leaves nothing in the workspace's files."""

import random

from tests.helpers.fleet import read_directory_bytes
from trainer.workspace.database import Workspace
from trainer.workspace.erasures import erase_users, finish_erasures


def test_finished_erasure_leaves_no_name_in_rebalanced_pages(deployment):
    generator = random.Random(0)
    names = [f"name-{generator.random()}-{'x' * generator.randrange(150)}" for _ in range(4000)]
    erased_names = names[::2]
    with Workspace(deployment.workspace_directory) as workspace:
        with workspace.open_transaction():
            for name in names:
                workspace.add_user(name, generator.randbytes(16), name.encode(), ())

        erase_users(workspace, erased_names)
        finish_erasures(workspace)

        stored_bytes = read_directory_bytes(deployment.workspace_directory)
    assert names[1].encode() in stored_bytes
    assert [name for name in erased_names if name[:20].encode() in stored_bytes] == []
