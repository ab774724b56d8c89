"""All of the trainer's SQL is in `trainer.workspace`, and each write needs a transaction."""

import ast
import re
from pathlib import Path

import pytest

import trainer
from tests.helpers.fleet import USER
from trainer.fleet.delivery import get_delivery_status
from trainer.workspace import pushes, terminals
from trainer.workspace.database import Workspace
from trainer.workspace.erasures import apply_erasure

TRAINER_DIRECTORY = Path(trainer.__file__).parent
STORAGE_DIRECTORY = TRAINER_DIRECTORY / "workspace"
SQL_ATTRIBUTES = {"sql", "fetch_scalar", "fetch_column", "execute_write"}
WRITE_STATEMENT_PATTERN = re.compile(r"\b(INSERT|REPLACE|UPDATE|DELETE)\b")
WRITE_OPERATIONS = {
    "metadata": lambda workspace: pushes.set_serial(workspace, 99),
    "training queue": lambda workspace: workspace.mark_untrained([USER]),
    "groups": lambda workspace: workspace.set_user_groups(1, ["north"]),
    "references": lambda workspace: workspace.replace_references(1, b""),
    "erasure": lambda workspace: apply_erasure(
        workspace, workspace.get_subject_id(1), is_held=False
    ),
    "revocation": lambda workspace: terminals.revoke_terminal(
        workspace, terminals.get_terminal_by_name(workspace, "counter")
    ),
}


def iter_nodes(paths):
    """Yield each AST node of the modules at `paths`, after its location."""
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            yield f"{path.relative_to(TRAINER_DIRECTORY)}:{getattr(node, 'lineno', 0)}", node


def test_modules_outside_workspace_use_no_sql():
    paths = set(TRAINER_DIRECTORY.rglob("*.py")) - set(STORAGE_DIRECTORY.rglob("*.py"))

    locations = [
        location
        for location, node in iter_nodes(paths)
        if isinstance(node, ast.Attribute) and node.attr in SQL_ATTRIBUTES
    ]

    assert locations == []


def test_workspace_passes_no_write_statement_to_unguarded_methods():
    unguarded_names = {"execute", "executemany", "executescript", "fetch_scalar", "fetch_column"}

    locations = [
        location
        for location, node in iter_nodes(STORAGE_DIRECTORY.rglob("*.py"))
        if isinstance(node, ast.Call)
        and isinstance(node.func, ast.Attribute)
        and node.func.attr in unguarded_names
        and WRITE_STATEMENT_PATTERN.search(ast.unparse(node.args[0]))
    ]

    assert locations == []


@pytest.mark.parametrize("write", WRITE_OPERATIONS.values(), ids=WRITE_OPERATIONS)
def test_write_outside_transaction_raises_and_changes_nothing(deployment, write):
    expected_statements = deployment.dump_databases("*/workspace.sqlite")

    with (
        Workspace(deployment.workspace_directory) as workspace,
        pytest.raises(RuntimeError, match="transaction"),
    ):
        write(workspace)

    assert deployment.dump_databases("*/workspace.sqlite") == expected_statements


def test_write_in_reading_transaction_raises(deployment):
    with (
        Workspace(deployment.workspace_directory) as workspace,
        workspace.open_transaction(writing=False),
        pytest.raises(RuntimeError, match="transaction"),
    ):
        workspace.mark_untrained()


def test_snapshot_read_outside_transaction_raises(deployment):
    with (
        Workspace(deployment.workspace_directory) as workspace,
        pytest.raises(RuntimeError, match="transaction"),
    ):
        get_delivery_status(workspace)
