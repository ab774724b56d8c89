"""A terminal rejects a copy of a reference signature or of an earlier attempt."""

from copy import replace

import pytest

from edge.errors import UnknownUserError
from edge.features.preprocessing import preprocess_signature
from edge.features.replay_detection import (
    compute_replay_descriptor,
    decode_replay_descriptors,
    is_replay,
)
from edge.service.verification import REPLAY_REASON
from trainer.synthetic.distortions import REPLAY_DISTORTIONS

USER = "ada-lovelace"


def compute_descriptor(signature):
    return compute_replay_descriptor(preprocess_signature(signature))


@pytest.mark.parametrize(
    "distort_signature", [replace, *REPLAY_DISTORTIONS.values()], ids=["exact", *REPLAY_DISTORTIONS]
)
def test_copy_of_reference_or_earlier_attempt_is_rejected(
    verify_signature, subject, distort_signature
):
    reference = subject.generate_genuine(2)
    earlier_attempt = subject.generate_genuine(5)
    assert verify_signature(earlier_attempt).decision == "accept"

    for original in (reference, earlier_attempt):
        probe = distort_signature(original)
        assert is_replay(compute_descriptor(probe), [compute_descriptor(original)])
        assert verify_signature(probe).decision == "reject"


def test_rejected_attempts_do_not_evict_accepted_descriptor(
    verify_signature, state, subject_id, subject
):
    verify_signature(subject.generate_genuine(5))
    blank_descriptor = bytes(len(state.history.get_replay_descriptors(subject_id)))
    with state.history.open_transaction():
        for _ in range(120):
            state.history.add_attempt(subject_id, blank_descriptor, accepted=False)

    assert len(decode_replay_descriptors(state.history.get_replay_descriptors(subject_id))) == 101
    assert verify_signature(subject.generate_genuine(5)).reasons == (REPLAY_REASON,)


def test_file_check_detects_replay_and_changes_no_database(deployment, subject):
    deployment.run_trainer("settings", "--refresh")
    deployment.sync_terminal()
    probes = [subject.generate_genuine(5), subject.generate_genuine(0), subject.generate_forgery(0)]
    paths = deployment.write_signatures("probes", probes)
    expected_rows = deployment.dump_databases()

    records = deployment.run_edge("verify", USER, paths[0], *paths, "--json").records

    assert [record["decision"] for record in records] == ["accept", "accept", "reject", "reject"]
    assert records[2]["reasons"] == [REPLAY_REASON]
    assert deployment.dump_databases() == expected_rows


def test_re_enrolment_keeps_descriptors_of_old_references_and_attempts(
    deployment, verify_signature, subject
):
    verify_signature(subject.generate_genuine(5))
    new_references = [subject.generate_genuine(index) for index in range(7, 12)]
    deployment.enrol_references(USER, new_references, "new", "--replace")
    assert "padsign train" in deployment.push_update().stderr
    deployment.run_edge("update", deployment.drive_directory)
    with pytest.raises(UnknownUserError):
        verify_signature(subject.generate_genuine(6))
    deployment.train_models()
    deployment.sync_terminal()

    reasons = [verify_signature(subject.generate_genuine(index)).reasons for index in (0, 5, 6)]

    assert reasons == [(REPLAY_REASON,), (REPLAY_REASON,), ()]


def test_user_moved_to_another_group_leaves_no_descriptor(
    deployment, state, subject_id, verify_signature, subject
):
    verify_signature(subject.generate_genuine(5))

    deployment.run_trainer("group", USER, "north")
    deployment.sync_terminal()

    assert deployment.get_terminal_status()["users"] == 0
    assert state.history.get_replay_descriptors(subject_id) == b""
