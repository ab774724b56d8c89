"""The confidentiality of a terminal's state directory, and the location of its key."""

import pytest

from edge.errors import CorruptRecordError
from edge.storage.errors import StoreKeyMissingError
from edge.storage.state import TerminalState
from tests.helpers.updates import USER, read_directory_bytes


def test_state_and_workspace_files_are_private(deployment):
    deployment.run_edge("access", "till")

    for directory in (deployment.workspace_directory, deployment.state_directory):
        paths = (directory, *directory.iterdir())
        assert [path.name for path in paths if path.stat().st_mode & 0o077] == []


def test_state_directory_holds_no_plaintext_secret(deployment, subject):
    deployment.verify_signature(USER, subject.generate_genuine(5))
    with TerminalState(deployment.state_directory) as state:
        model_fragment = state.get_user(USER).model[100:116]
        signing_key = state.store.get_identity().secret_keys.signing_key

    contents = b"".join(read_directory_bytes(deployment.state_directory).values())

    assert not any(secret in contents for secret in (b"lovelace", model_fragment, signing_key))


@pytest.mark.parametrize("create", [False, True])
def test_missing_key_is_reported_and_not_regenerated(deployment, create):
    (deployment.state_directory / "store-key").unlink()

    with pytest.raises(StoreKeyMissingError):
        TerminalState(deployment.state_directory, create=create)


def test_key_is_read_from_systemd_credentials(deployment, tmp_path, monkeypatch):
    (deployment.state_directory / "store-key").move(tmp_path / "store-key")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))

    assert deployment.get_terminal_status()["users"] == 1


def test_wrong_key_raises_and_logs_each_record_type_once(deployment, caplog):
    (deployment.state_directory / "store-key").write_bytes(bytes(32))

    with TerminalState(deployment.state_directory) as state:
        for _ in range(2):
            with pytest.raises(CorruptRecordError):
                state.get_status()

    assert caplog.messages == ["terminal.sqlite has a corrupt record of type 'identity'"]
