import unicodedata

import pytest

from tests.trainer.admin_ui.helpers import add_users_with_corrupt_references
from trainer.admin_ui.user_search import UserSearchIndex
from trainer.workspace.database import Workspace

NAMES = ["Straße 1", "Žofie", "ΟΔΥΣΣΕΎΣ", "женя", "İsmail IŞIK", "김민준", "10%_", "lace-2", "lace"]


def search_users(deployment, query):
    add_users_with_corrupt_references(deployment, NAMES)
    with Workspace(deployment.workspace_directory) as workspace:
        return UserSearchIndex().search_users(workspace, query)


@pytest.mark.parametrize(
    ("query", "expected_name"),
    [
        ("STRASSE", "Straße 1"),
        (unicodedata.normalize("NFD", "ŽOFIE"), "Žofie"),
        ("zofie", "Žofie"),
        ("οδυσσευσ", "ΟΔΥΣΣΕΎΣ"),
        ("ЖЕНЯ", "женя"),
        ("ismail isik", "İsmail IŞIK"),
        (unicodedata.normalize("NFD", "김민"), "김민준"),
    ],
)
def test_search_ignores_case_accents_and_normalisation(deployment, query, expected_name):
    assert search_users(deployment, query) == [expected_name]


def test_search_treats_percent_sign_literally(deployment):
    assert search_users(deployment, "%") == ["10%_"]


def test_search_ranks_prefix_matches_first(deployment):
    assert search_users(deployment, "lace") == ["lace", "lace-2", "ada-lovelace"]
