import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from edge.storage.boot_time import BootTimestamp
from edge.verification.calibration import load_default_calibration
from tests.helpers.deployment import CliDeployment
from trainer.synthetic import SyntheticSubject
from trainer.training.model import fit_model

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The directory of real corpora and recordings beside the checkout."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not (directory / "data").is_dir():
        pytest.skip("the real corpora and recordings are not beside the checkout")
    return directory


@pytest.fixture(scope="session")
def subject():
    return SyntheticSubject(1)


@pytest.fixture(scope="session")
def references(subject):
    return [subject.generate_genuine(index) for index in range(5)]


@pytest.fixture(scope="session")
def model(references):
    """The serialised model of `subject`, trained as the first user of an empty workspace."""
    return fit_model(references, [], load_default_calibration().asf).to_bytes()


@pytest.fixture
def clock(monkeypatch):
    """The boot id and the uptime that the terminal reads. A test changes them in place."""
    fields = {"boot_id": "first", "uptime_s": 1000.0}
    monkeypatch.setattr(BootTimestamp, "from_clock", classmethod(lambda cls: cls(**fields)))
    return fields


@pytest.fixture
def push_unchecked_models(monkeypatch):
    """Let `push` write any bytes as a model, as a newer or a compromised desktop could."""
    monkeypatch.setattr("trainer.fleet.update_writer.is_user_corrupt", lambda _: False)


@pytest.fixture
def empty_deployment(tmp_path):
    return CliDeployment(tmp_path)


@pytest.fixture(scope="session")
def deployed(tmp_path_factory, references):
    """The directory that `deployment` copies."""
    deployment = CliDeployment(tmp_path_factory.mktemp("deployed"))
    deployment.run_trainer("init")
    deployment.enrol_references("ada-lovelace", references, "ada")
    deployment.train_models()
    deployment.pair_terminal()
    deployment.sync_terminal()
    return deployment.directory


@pytest.fixture
def deployment(deployed):
    """A working deployment with one user, at a path that is short enough for a Unix socket."""
    with tempfile.TemporaryDirectory() as directory:
        yield CliDeployment(shutil.copytree(deployed, Path(directory), dirs_exist_ok=True))
