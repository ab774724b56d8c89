import threading

from tests.trainer.admin_ui.helpers import USER
from trainer.admin_ui import drives, jobs
from trainer.admin_ui.jobs import BackgroundJobResult, BackgroundJobRunner


def test_running_job_blocks_other_jobs_but_not_reads(client, deployment, monkeypatch):
    job_calls = []
    release_event = threading.Event()

    def run_blocked_job(*arguments, **_):
        job_calls.append(arguments)
        release_event.wait(60)
        return BackgroundJobResult("finished")

    monkeypatch.setattr(drives, "run_drive_update_job", run_blocked_job)
    drive_path = str(deployment.drive_directory)
    try:
        client.send_json("update-drive", drive_path=drive_path)

        assert client.send_json("update-drive", 409, drive_path=drive_path)["code"] == "job_running"
        assert client.send_json("remove-user", 409, user=USER)["code"] == "job_running"
        assert client.send_json("search-users")["total_count"] == 1
        assert client.send_json("get-status")["job"]["result"] is None
        assert len(job_calls) == 1
    finally:
        release_event.set()


def test_crashed_job_fails_and_logs_no_error_message(deployment, monkeypatch, caplog):
    def raise_key_error(*_):
        raise KeyError(USER)

    monkeypatch.setattr(jobs, "_SHUTDOWN_GRACE_PERIOD_S", 0)
    job_runner = BackgroundJobRunner(deployment.workspace_directory)

    job_runner.start_job("removal", raise_key_error)
    job_runner._thread.join()

    assert job_runner.latest_job.result.is_failure
    assert "KeyError" in caplog.text
    assert USER not in caplog.text
