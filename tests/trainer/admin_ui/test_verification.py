from tests.trainer.admin_ui.helpers import USER, add_users_with_corrupt_references, to_uploads
from trainer.synthetic import SyntheticSubject


def run_trial(client, deployment, user, signature):
    (upload,) = to_uploads(deployment.write_signatures("probes", [signature]))
    return client.send_json("run-trial", user=user, source=upload)


def test_trial_trains_only_its_user_and_scores_like_verify_command(client, deployment):
    deployment.enrol_user("bo", 2)
    deployment.enrol_user("cy", 3)
    (path,) = deployment.write_signatures("probes", [SyntheticSubject(2).generate_genuine(7)])

    result = client.send_json("run-trial", user="bo", source=to_uploads([path])[0])

    users = client.send_json("search-users")["users"]
    assert [user["is_trained"] for user in users] == [True, True, False]
    (record,) = deployment.run_trainer("verify", "bo", path, "--json").records
    assert result["decision"] == "accept"
    assert round(result["log10_lr"], 4) == record["log10_lr"]
    assert result["support"].endswith("for this person rather than an imitation")


def test_trial_of_new_signature_has_no_caution(client, deployment, subject):
    assert run_trial(client, deployment, USER, subject.generate_genuine(6))["cautions"] == []


def test_trial_of_replayed_reference_has_caution_and_no_support(client, deployment, references):
    result = run_trial(client, deployment, USER, references[2])

    assert result["support"] is None
    assert "near-exact copy" in result["cautions"][0]


def test_trial_of_locked_user_is_scored_and_has_caution(client, deployment, subject):
    client.send_json("set-lock", user=USER, is_locked=True)

    result = run_trial(client, deployment, USER, subject.generate_genuine(6))

    assert result["decision"] == "accept"
    assert "locked" in result["cautions"][0]


def test_training_with_corrupt_references_fails_with_ui_remedy(client, deployment):
    add_users_with_corrupt_references(deployment, ["bo"])

    error = client.send_json("train-user", 409, user="bo")

    assert error["code"] == "corrupt_references"
    assert error["message"].endswith("choose Enrol again")
