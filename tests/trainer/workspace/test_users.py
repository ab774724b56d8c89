"""The listing of enrolled users."""

import pytest

from tests.helpers.fleet import USER, get_record


def test_user_list_shows_groups_and_training_state(deployment):
    deployment.enrol_user("bo", 2, "--group", "north")

    assert deployment.run_trainer("users").stdout == f"{USER}: default\nbo: north (untrained)\n"


@pytest.mark.parametrize("options", [("--group", "north"), ("--untrained",)])
def test_user_list_with_filter_shows_only_matching_user(deployment, options):
    deployment.enrol_user("bo", 2, "--group", "north")

    assert get_record(deployment, "users", *options)["user"] == "bo"
