"""A path that cannot be read is an error. It is never treated as absent."""

import ast
import errno
import os
from pathlib import Path

import pytest

from edge.appliance import store_key
from edge.daemon import config
from edge.errors import PadsignError
from edge.storage.encrypted_database import ensure_secret_file, get_store_key_path
from trainer.evaluation.corpus import read_corpus

PROJECT_ROOT = Path(__file__).parents[3]
# These list usable drives, choose among Unicode forms of a name, or test an archive's entries.
MODULES_THAT_MAY_IGNORE_ERRORS = {
    "trainer/deployment/runtime_archive.py",
    "trainer/admin_ui/drives.py",
    "trainer/cli/batch.py",
}


@pytest.fixture
def deny_access(monkeypatch):
    """Make `stat` and `scandir` fail at and below a path. Permissions do not stop root."""
    denied_paths = []

    def wrap_function(function):
        def call_unless_denied(path=".", *args, **kwargs):
            if not isinstance(path, int) and any(map(Path(path).is_relative_to, denied_paths)):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
            return function(path, *args, **kwargs)

        return call_unless_denied

    for name in ("stat", "lstat", "scandir"):
        monkeypatch.setattr(os, name, wrap_function(getattr(os, name)))
    return denied_paths.append


def test_unreadable_state_directory_is_not_reported_as_unpaired(deployment, deny_access):
    deny_access(deployment.state_directory)

    assert "Permission denied" in deployment.run_edge("status", status=2).stderr


def test_unreadable_workspace_is_not_reported_as_absent(deployment, deny_access):
    deny_access(deployment.workspace_directory)

    assert "Permission denied" in deployment.run_trainer("users", status=2).stderr


def test_unreadable_drive_is_not_reported_as_empty(deployment, deny_access):
    deny_access(deployment.drive_directory / "padsign")

    result = deployment.run_edge("update", deployment.drive_directory, status=2)

    assert "Permission denied" in result.stderr


def test_unreadable_root_key_stops_a_backup(deployment, deny_access, monkeypatch):
    monkeypatch.setenv("PADSIGN_PASSPHRASE", "a passphrase for this test")
    deny_access(deployment.workspace_directory / "root.key")

    result = deployment.run_trainer("backup", deployment.directory / "backup", status=2)

    assert "root.key: Permission denied" in result.stderr


def test_unreadable_default_config_does_not_give_the_defaults(tmp_path, deny_access, monkeypatch):
    monkeypatch.setattr(config, "DEFAULT_CONFIG_PATH", tmp_path / "etc/terminal.toml")
    deny_access(tmp_path / "etc")

    with pytest.raises(PermissionError):
        config.read_config(None)


def test_dangling_link_to_the_config_does_not_give_the_defaults(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "DEFAULT_CONFIG_PATH", tmp_path / "terminal.toml")
    config.DEFAULT_CONFIG_PATH.symlink_to(tmp_path / "unmounted/terminal.toml")

    with pytest.raises(FileNotFoundError):
        config.read_config(None)


def test_unreadable_secret_is_not_replaced(tmp_path, deny_access):
    original = ensure_secret_file(tmp_path / "token")
    deny_access(tmp_path / "token")

    with pytest.raises(PermissionError):
        ensure_secret_file(tmp_path / "token")

    assert (tmp_path / "token").read_text() == original


def test_unreadable_credential_does_not_select_another_key(tmp_path, deny_access, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path / "credentials"))
    deny_access(tmp_path / "credentials")

    with pytest.raises(PermissionError):
        get_store_key_path(tmp_path / "state")


def test_unreadable_sealed_key_is_not_replaced(tmp_path, deny_access, monkeypatch):
    monkeypatch.setattr(store_key, "SEALED_KEY_PATH", tmp_path / "etc/store-key.cred")
    deny_access(tmp_path / "etc")

    with pytest.raises(PermissionError):
        store_key.ensure_store_key(use_tpm=False)


def test_unreadable_subject_is_not_left_out_of_a_corpus(empty_deployment, references, deny_access):
    for subject_name in ("first", "second"):
        empty_deployment.write_signatures(f"corpus/{subject_name}/genuine", references)
    deny_access(empty_deployment.directory / "corpus/second")

    with pytest.raises((PermissionError, PadsignError), match="second"):
        read_corpus(empty_deployment.directory / "corpus")


def test_product_code_uses_no_path_predicate_that_hides_errors():
    predicates = {"exists", "is_file", "is_dir", "isfile", "isdir"}
    sources = [path for name in ("edge", "trainer") for path in (PROJECT_ROOT / name).rglob("*.py")]

    modules = {
        path.relative_to(PROJECT_ROOT).as_posix()
        for path in sources
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Attribute) and node.attr in predicates
    }

    assert modules == MODULES_THAT_MAY_IGNORE_ERRORS
