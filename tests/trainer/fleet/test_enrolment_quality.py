"""`padsign accept` repeats the quality assessment, which an older terminal ran less strictly."""

from copy import replace

from tests.helpers.fleet import add_pending_enrolment
from trainer.synthetic import SyntheticSubject


def test_accept_of_mixed_signers_fails_and_names_each_set(deployment):
    add_pending_enrolment(
        deployment,
        [SyntheticSubject(seed).generate_genuine(index) for seed in (2, 3) for index in range(3)],
    )

    error_lines = deployment.run_trainer("accept", "bo", status=2).stderr.splitlines()

    stripped_lines = [line.strip() for line in error_lines]
    assert "set 1: signature 1, signature 2, signature 3" in stripped_lines
    assert "set 2: signature 4, signature 5, signature 6" in stripped_lines


def test_accept_reports_dropped_signature_without_pressure(deployment):
    signatures = [SyntheticSubject(2).generate_genuine(index) for index in range(5)]
    signatures[1] = replace(signatures[1], pressure=None)
    add_pending_enrolment(deployment, signatures)

    result = deployment.run_trainer("accept", "bo")

    assert "bo: left out signature 2: it has no pressure" in result.stderr
