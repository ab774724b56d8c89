"""Run one long operation at a time in a background thread. Any tab can poll its progress."""

import logging
import threading
import traceback
from collections.abc import Callable
from copy import replace
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from edge.errors import EXPECTED_ERRORS, get_error_code
from trainer.admin_ui.error_messages import format_ui_error
from trainer.admin_ui.errors import JobCancelledError, JobRunningError
from trainer.common.progress import ProgressCallback
from trainer.workspace.database import Workspace

logger = logging.getLogger(__name__)

type JobType = Literal["drive_update", "removal"]

FAILURE_TITLES: dict[JobType, str] = {
    "drive_update": "The USB drive is not updated",
    "removal": "The removal did not finish",
}
# Ctrl+C interrupts the training workers shortly before it stops the server. That is not logged.
_SHUTDOWN_GRACE_PERIOD_S = 1.0


@dataclass(frozen=True, slots=True)
class BackgroundJobResult:
    title: str
    lines: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    is_failure: bool = False
    unconfirmed_reverts: list[str] = field(default_factory=list)  # What a push would revert.


@dataclass(frozen=True, slots=True)
class BackgroundJob:
    number: int
    job_type: JobType
    step: str = ""
    completed_count: int = 0
    total_count: int = 0
    result: BackgroundJobResult | None = None  # None while the job is running.
    is_dismissed: bool = False


JobFunction = Callable[[Workspace, ProgressCallback], BackgroundJobResult]


class BackgroundJobRunner:
    def __init__(self, workspace_directory: Path) -> None:
        self.latest_job: BackgroundJob | None = None
        self._workspace_directory = workspace_directory
        self._lock = threading.Lock()
        self._cancel_event = threading.Event()
        self._thread: threading.Thread | None = None

    def start_job(self, job_type: JobType, job_function: JobFunction) -> BackgroundJob:
        with self._lock:
            previous_job = self.latest_job
            if previous_job and not previous_job.result:
                raise JobRunningError
            self._cancel_event.clear()
            job = BackgroundJob(previous_job.number + 1 if previous_job else 1, job_type)
            self.latest_job = job
            self._thread = threading.Thread(
                target=self._run_job, args=(job, job_function), daemon=True
            )
            self._thread.start()
            return job

    def cancel_job(self) -> None:
        """Stop at the next progress report. Stored models remain, and the drive stays valid."""
        self._cancel_event.set()

    def clear_result(self, job_number: int) -> None:
        """Delete a result that has been read, because it may name an erased user."""
        with self._lock:
            job = self.latest_job
            if job and job.number == job_number and job.result:
                self.latest_job = replace(job, result=BackgroundJobResult(""), is_dismissed=True)

    def close(self) -> None:
        self.cancel_job()
        if self._thread:
            self._thread.join()

    def _run_job(self, job: BackgroundJob, job_function: JobFunction) -> None:
        def report_progress(step: str, completed_count: int, total_count: int) -> None:
            if self._cancel_event.is_set():
                raise JobCancelledError
            self.latest_job = replace(
                job, step=step, completed_count=completed_count, total_count=total_count
            )

        logger.info("job %d (%s) started", job.number, job.job_type)
        failure_title = FAILURE_TITLES[job.job_type]
        try:
            with Workspace(self._workspace_directory) as workspace:
                result = job_function(workspace, report_progress)
            logger.info("job %d ended", job.number)
        except EXPECTED_ERRORS as error:
            logger.info("job %d failed: %s", job.number, get_error_code(error))
            result = BackgroundJobResult(failure_title, [format_ui_error(error)], is_failure=True)
        except BaseException as error:  # Without a result, the page would poll forever.
            if not self._cancel_event.wait(_SHUTDOWN_GRACE_PERIOD_S):
                # Log the stack without the error's message, which may contain a user id.
                stack = "".join(traceback.format_tb(error.__traceback__))
                logger.error("job %d crashed with %s\n%s", job.number, type(error).__name__, stack)
            message = f"padsign has a fault ({error!r}); report it"
            result = BackgroundJobResult(failure_title, [message], is_failure=True)
        self.latest_job = replace(job, result=result)
