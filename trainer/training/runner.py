"""Fit and store the models of the users whose references or cohort have changed."""

import contextlib
import logging
from collections.abc import Iterable, Iterator
from copy import replace
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from edge.errors import PadsignError
from edge.signature import Float64Array
from trainer.common.parallel import run_jobs
from trainer.common.progress import ProgressCallback
from trainer.training.cohort import COHORT_USER_COUNT
from trainer.training.model import fit_model
from trainer.workspace.database import Workspace, deserialise_references
from trainer.workspace.erasures import (
    discard_model_pending_erasure,
    finish_erasures,
    list_users_to_retrain,
)
from trainer.workspace.models import is_user_untrained

logger = logging.getLogger(__name__)


class TrainingConflictError(PadsignError):
    code = "training_conflict"

    def __init__(self) -> None:
        super().__init__("the workspace changed during training", "run `padsign train` again")


@dataclass(slots=True)
class TrainingResult:
    trained: list[str] = field(default_factory=list)  # user names
    failed: dict[str, PadsignError] = field(default_factory=dict)  # by user name


@dataclass(frozen=True, slots=True)
class _TrainingJob:
    """All inputs of one fit, because the worker may be on another machine."""

    user_row_id: int
    user_name: str
    references: bytes
    cohort_references: dict[int, bytes]  # by user row id
    retired_replay_descriptors: tuple[Float64Array, ...]


@dataclass(frozen=True, slots=True)
class _TrainingJobResult:
    job: _TrainingJob  # without its `cohort_references`
    cohort_row_ids: list[int]
    model: bytes = b""
    error: PadsignError | None = None


def train_pending_users(
    workspace: Workspace, progress: ProgressCallback | None = None, *, only_erasing: bool = False
) -> TrainingResult:
    """Train all untrained users, or with `only_erasing` those whose cohort had an erased user.

    Each model is stored as soon as it is fitted, so an interrupted run can be resumed.
    """
    if only_erasing:
        user_row_ids = list_users_to_retrain(workspace)
    else:
        user_row_ids = workspace.list_untrained_users()
    result = _run_training(workspace, user_row_ids, progress)
    finish_erasures(workspace)
    return result


def train_user(workspace: Workspace, name: str) -> None:
    """Train only the user `name`, if untrained. Raises the error of a failed fit."""
    user_row_id = workspace.get_user_row_id(name)
    user_row_ids = [user_row_id] if is_user_untrained(workspace, user_row_id) else []
    result = _run_training(workspace, user_row_ids, progress=lambda *_: None)
    if name in result.failed:
        raise result.failed[name]


def train_users(
    workspace: Workspace, names: Iterable[str], progress: ProgressCallback | None
) -> TrainingResult:
    """Train the users `names`, even those who are already trained."""
    return _run_training(workspace, list(map(workspace.get_user_row_id, names)), progress)


def _run_training(
    workspace: Workspace, user_row_ids: list[int], progress: ProgressCallback | None
) -> TrainingResult:
    result = TrainingResult()
    run_job = partial(_run_training_job, workspace.get_settings().calibration.asf)
    jobs = _generate_jobs(workspace.directory, user_row_ids)
    for job_result in run_jobs(run_job, jobs, len(user_row_ids), "training", progress):
        job = job_result.job
        if job_result.error:
            discard_model_pending_erasure(workspace, job.user_row_id)
            result.failed[job.user_name] = job_result.error
            logger.info("training of a user failed: %s", job_result.error.code)
        elif workspace.save_model(
            job.user_row_id, job.references, job_result.model, job_result.cohort_row_ids
        ):
            result.trained.append(job.user_name)
        else:
            result.failed[job.user_name] = TrainingConflictError()
    if user_row_ids:
        logger.info("trained %d of %d users", len(result.trained), len(user_row_ids))
    return result


def _generate_jobs(
    workspace_directory: Path, user_row_ids: Iterable[int]
) -> Iterator[_TrainingJob]:
    """It opens its own connection, because another thread may request the next job."""
    with Workspace(workspace_directory) as workspace:
        for user_row_id in user_row_ids:
            with workspace.open_transaction(writing=False):
                if not workspace.get_subject_id(user_row_id):  # removed since it was listed
                    continue
                cohort_references = {
                    row_id: workspace.get_serialised_references(row_id)[1]
                    for row_id in workspace.sample_cohort(user_row_id, COHORT_USER_COUNT)
                }
                user_name, references = workspace.get_serialised_references(user_row_id)
                descriptors = workspace.get_retired_replay_descriptors(user_row_id)
            yield _TrainingJob(user_row_id, user_name, references, cohort_references, descriptors)


def _run_training_job(asf: tuple[str, ...], job: _TrainingJob) -> _TrainingJobResult:
    cohort = {}
    for row_id, serialised_references in job.cohort_references.items():
        # Another user's corrupt record must not fail this user's training.
        with contextlib.suppress(PadsignError):
            cohort[row_id] = deserialise_references("", serialised_references)
    job_without_cohort = replace(job, cohort_references={})
    try:
        references = deserialise_references(job.user_name, job.references)
        model = fit_model(references, list(cohort.values()), asf)
    except PadsignError as error:
        return _TrainingJobResult(job_without_cohort, [], error=error)
    model = replace(model, retired_replay_descriptors=job.retired_replay_descriptors)
    return _TrainingJobResult(job_without_cohort, list(cohort), model.to_bytes())
