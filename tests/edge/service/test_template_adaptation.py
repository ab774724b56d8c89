"""Template adaptation at a terminal, and its distribution to other terminals."""

from edge.protocol.audit import compute_model_version
from edge.service.verification import VerificationService
from edge.storage.state import TerminalState

USER = "ada-lovelace"


def enable_adaptation(deployment):
    deployment.run_trainer("settings", "--refresh")
    deployment.sync_terminal()


def count_local_templates(state):
    user = state.get_user(USER)
    model_version = compute_model_version(user.model)
    return len(state.history.get_adapted_templates(user.subject_id, model_version))


def count_distributed_templates(deployment):
    with TerminalState(deployment.state_directory) as state:
        return len(state.get_user(USER).adapted_templates)


def test_accept_adds_no_template_by_default(state, verify_signature, subject):
    verify_signature(subject.generate_genuine(40))

    assert count_local_templates(state) == 0


def test_rejection_adds_no_template(deployment, state, verify_signature, subject):
    enable_adaptation(deployment)

    verify_signature(subject.generate_forgery(0))

    assert count_local_templates(state) == 0


def test_five_templates_raise_score_of_later_session_until_reverted(
    deployment, state, verify_signature, subject
):
    enable_adaptation(deployment)
    service = VerificationService(state)
    later_probe = subject.generate_genuine(30, session=1)
    initial_log10_lr = service.check_signature(USER, later_probe).log10_lr

    for index in range(5, 17):
        verify_signature(subject.generate_genuine(index, session=1))

    assert count_local_templates(state) == 5
    assert service.check_signature(USER, later_probe).log10_lr > initial_log10_lr
    deployment.run_edge("revert", USER)
    assert service.check_signature(USER, later_probe).log10_lr == initial_log10_lr


def test_one_service_adds_one_template_in_an_hour(deployment, state, subject):
    enable_adaptation(deployment)
    service = VerificationService(state)

    for index in range(6, 10):
        claim = service.load_claim(USER)
        result = service.evaluate_attempt(claim, subject.generate_genuine(index))
        with state.history.open_transaction():
            service.record_attempt(claim, result)

    assert count_local_templates(state) == 1


def test_adapted_template_reaches_other_terminal_until_reverted(
    deployment, verify_signature, subject
):
    second_terminal = deployment.add_terminal("second")
    enable_adaptation(deployment)
    verify_signature(subject.generate_genuine(5))
    deployment.run_edge("update", deployment.drive_directory)
    (record,) = deployment.run_trainer("collect", deployment.drive_directory, "--json").records
    assert record["templates"] == 1

    second_terminal.sync_terminal()
    assert count_distributed_templates(second_terminal) == 1

    deployment.run_trainer("revert", USER)
    second_terminal.sync_terminal()
    assert count_distributed_templates(second_terminal) == 0
