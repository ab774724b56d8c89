from functools import partial

import pytest

from edge.storage.state import TerminalState

USER = "ada-lovelace"


@pytest.fixture
def state(deployment):
    with TerminalState(deployment.state_directory) as state:
        yield state


@pytest.fixture
def subject_id(state):
    return state.get_user(USER).subject_id


@pytest.fixture
def verify_signature(deployment):
    """A function that runs a verification of the deployment's user with one signature."""
    return partial(deployment.verify_signature, USER)
