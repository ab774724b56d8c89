from tests.trainer.admin_ui.helpers import USER, add_users_with_corrupt_references


def test_search_pages_reflect_users_removed_and_added_since_last_search(client, deployment):
    assert client.send_json("search-users")["total_count"] == 1
    deployment.run_trainer("remove", USER)
    add_users_with_corrupt_references(deployment, [f"c-{index:03}" for index in range(120)])

    first_page = client.send_json("search-users")
    last_page = client.send_json("search-users", offset=9999)

    assert first_page["total_count"] == 120
    assert len(first_page["users"]) == 50
    assert first_page["users"][0]["user"] == "c-000"
    assert last_page["offset"] == 100
    assert last_page["users"][-1]["user"] == "c-119"


def test_details_of_user_with_corrupt_references_have_ui_remedy(client, deployment):
    add_users_with_corrupt_references(deployment, ["bo"])

    details = client.send_json("get-user", user="bo")

    assert details["previews"] == []
    assert "choose Enrol again" in details["error"]
