"""No command replaces a file that is not its own output."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from edge.common.output_files import OutputFile
from edge.errors import PadsignError
from edge.protocol.drive import UpdateDrive
from trainer.evaluation.output_files import check_output_files
from trainer.synthetic import SyntheticSubject

USER = "ada-lovelace"


@pytest.fixture
def deployment(deployment, monkeypatch):
    monkeypatch.chdir(deployment.directory)
    return deployment


def test_output_file_keeps_a_file_that_appears_before_the_write(tmp_path):
    output_file = OutputFile(tmp_path / "output")
    output_file.path.write_text("other")

    with pytest.raises(PadsignError, match="exists"):
        output_file.write(b"new")

    assert [path.read_text() for path in tmp_path.iterdir()] == ["other"]


def test_output_file_rejects_a_link_to_an_input_even_with_force(tmp_path):
    (tmp_path / "input").write_text("data")
    (tmp_path / "link").symlink_to("input")

    with pytest.raises(PadsignError, match="is an input"):
        OutputFile(tmp_path / "link", input_paths=[tmp_path / "input"], force=True)


@pytest.mark.parametrize(
    ("command_line", "expected_error"),
    [
        ("evaluate absent --report ada/0.csv", "not the page of an evaluation"),
        ("evaluate absent --scores ada/0.csv", "not the scores of an evaluation"),
        ("evaluate absent --scores out --report ada/../OUT", "two outputs"),
        ("evaluate absent --scores ada", "not a regular file"),
        ("capture --pad topaz:absent -o ada/0.csv", "--force"),
        ("capture --pad topaz:absent --record ada/0.csv", "--force"),
        ("capture --pad topaz:absent -o out --record ./out --force", "two outputs"),
        ("capture --pad replay:ada/0.csv -o ada/0.csv --force", "is an input"),
    ],
)
def test_command_rejects_an_output_before_it_reads_its_input(
    deployment, command_line, expected_error
):
    expected_data = Path("ada/0.csv").read_bytes()
    run_command = (
        deployment.run_edge if command_line.startswith("capture") else deployment.run_trainer
    )

    result = run_command(*command_line.split(), status=2)

    assert expected_error in result.stderr
    assert Path("ada/0.csv").read_bytes() == expected_data


def test_evaluate_outputs_are_replaceable_only_by_the_same_type(deployment, monkeypatch):
    for name in ("det_curves", "tippett_curves", "calibration_curve", "signature_row"):
        monkeypatch.setattr(f"trainer.evaluation.plots.plot_{name}", lambda *_: None)
    monkeypatch.setattr("trainer.evaluation.report.to_data_uri", str)
    monkeypatch.setattr("trainer.common.parallel._MAX_SERIAL_JOB_COUNT", 10**6)
    for seed in range(2):
        signatures = [SyntheticSubject(seed).generate_genuine(index) for index in range(6)]
        deployment.write_signatures(f"corpus/{seed}/genuine", signatures)
    paths = [Path("scores.csv"), Path("page.html")]
    deployment.run_trainer("evaluate", "corpus", "--scores", paths[0], "--report", paths[1])

    assert all(check_output_files(*paths))
    with pytest.raises(PadsignError, match="not the scores"):
        check_output_files(*reversed(paths))


class TestReport:
    ARGUMENTS = ("report", USER, "probes/0.csv", "-o", "report.html")

    @pytest.fixture(autouse=True)
    def write_first_report(self, deployment, subject, monkeypatch):
        report = SimpleNamespace(html="<!doctype html>", log10_lr=None, method="", copy_of=None)
        monkeypatch.setattr("trainer.report.page.create_report", lambda *_: report)
        deployment.write_signatures("probes", [subject.generate_genuine(5)])
        deployment.run_trainer(*self.ARGUMENTS)

    def test_same_case_and_input_replaces_the_report(self, deployment):
        assert "wrote" in deployment.run_trainer(*self.ARGUMENTS).stdout

    @pytest.mark.parametrize("change", ["case", "probe", "references", "edit"])
    def test_other_report_is_replaced_only_with_force(self, deployment, subject, change):
        arguments = (*self.ARGUMENTS, "--case", "2") if change == "case" else self.ARGUMENTS
        page_path = Path("report.html")
        if change == "probe":
            deployment.write_signatures("probes", [subject.generate_genuine(6)])
        elif change == "references":
            deployment.enrol_user(USER, 2, "--replace")
            deployment.run_trainer("train")
        elif change == "edit":
            page_path.write_text("An examiner's note" + page_path.read_text())
        first_page = page_path.read_bytes()

        deployment.run_trainer(*arguments, status=2)
        assert page_path.read_bytes() == first_page
        deployment.run_trainer(*arguments, "--force")
        assert page_path.read_bytes() != first_page


def test_ink_replaces_another_signature_only_with_force(deployment, subject):
    deployment.verify_signature(USER, subject.generate_genuine(5))
    deployment.sync_terminal()
    deployment.run_trainer("collect", deployment.drive_directory)
    (entry,) = deployment.run_trainer("audit", "--user", USER, "--json").records
    arguments = ("ink", f"counter:{entry['number']}", "ada/0.csv")

    assert "--force" in deployment.run_trainer(*arguments, status=2).stderr
    assert "wrote" in deployment.run_trainer(*arguments, "--force").stdout


def test_push_onto_another_fleets_drive_keeps_its_uncollected_data(deployment, subject):
    deployment.verify_signature(USER, subject.generate_genuine(5))
    deployment.sync_terminal()
    deployment.run_trainer("init", "--workspace", "other")

    deployment.push_update("--workspace", "other", "--replace-fleet")

    deployment.run_trainer("collect", deployment.drive_directory)
    (entry,) = deployment.run_trainer("audit", "--user", USER, "--json").records
    assert entry["has_ink"]


def test_push_onto_another_fleets_drive_stops_and_keeps_its_update(deployment):
    deployment.run_trainer("init", "--workspace", "other")
    drive = UpdateDrive(deployment.drive_directory)
    expected_manifest = drive.read_manifest()

    result = deployment.run_trainer("push", drive.root, "--workspace", "other", status=2)

    assert "--replace-fleet" in result.stderr
    assert drive.read_manifest() == expected_manifest


def test_push_keeps_an_unrelated_file_named_manifest(deployment):
    path = Path("project/padsign/MANIFEST")
    path.parent.mkdir(parents=True)
    path.write_text("notes")

    deployment.run_trainer("push", "project", status=2)

    assert path.read_text() == "notes"
