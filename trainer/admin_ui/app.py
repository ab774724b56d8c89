"""The routes of the administration UI. All are JSON POSTs, so no URL contains a user id."""

import asyncio
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec
from aiohttp import web

from edge.common.database import DatabaseAbsentError
from edge.common.web.loopback import create_page_app
from edge.pad import Pad
from trainer.admin_ui import drives, enrolment, fleet, users, verification
from trainer.admin_ui.handlers import MAX_REQUEST_BYTES, RouteHandlerFactory, create_json_handler
from trainer.admin_ui.jobs import BackgroundJobRunner
from trainer.admin_ui.user_search import UserSearchIndex
from trainer.workspace.change_token import compute_change_token
from trainer.workspace.database import Workspace
from trainer.workspace.keyring import get_keyring, initialise_workspace

_PAGE_DIRECTORY = Path(__file__).with_name("page")


class EmptyRequest(msgspec.Struct):
    pass


class DismissJobRequest(msgspec.Struct):
    job_number: int


class DriveUpdateRequest(fleet.DriveRequest):
    confirmed_reverts: frozenset[str] = frozenset()  # An earlier job's `unconfirmed_reverts`.


class KeyPressRequest(msgspec.Struct):
    key: Literal["ok", "clear"]


def create_admin_app(workspace_directory: Path, token: str, pad: Pad) -> web.Application:
    job_runner = BackgroundJobRunner(workspace_directory)
    sessions = enrolment.EnrolmentSessionManager()
    handler_factory = RouteHandlerFactory(workspace_directory, pad)
    create_workspace_handler = handler_factory.create_workspace_handler
    create_streaming_handler = handler_factory.create_streaming_handler

    def create_workspace(_: EmptyRequest) -> None:
        initialise_workspace(workspace_directory)

    def start_drive_update(request: DriveUpdateRequest) -> dict[str, object]:
        drive = drives.resolve_drive(request.drive_path)
        job_function = partial(
            drives.run_drive_update_job, drive, confirmed_reverts=request.confirmed_reverts
        )
        return asdict(job_runner.start_job("drive_update", job_function))

    def start_removal(request: users.UserRequest) -> dict[str, object]:
        job_function = partial(users.run_removal_job, request.user)
        return asdict(job_runner.start_job("removal", job_function))

    handlers_by_route = {
        # The workspace, jobs and the pad
        "get-status": create_json_handler(
            EmptyRequest, lambda _: _get_status(workspace_directory, pad, job_runner)
        ),
        "create-workspace": create_json_handler(EmptyRequest, create_workspace),
        "update-drive": create_json_handler(DriveUpdateRequest, start_drive_update),
        "remove-user": create_json_handler(users.UserRequest, start_removal),
        "cancel-job": create_json_handler(EmptyRequest, lambda _: job_runner.cancel_job()),
        "dismiss-job": create_json_handler(
            DismissJobRequest, lambda request: job_runner.clear_result(request.job_number)
        ),
        "press-pad-key": create_json_handler(
            KeyPressRequest, lambda request: pad.press(request.key)
        ),
        # Users
        "search-users": create_workspace_handler(
            users.UserSearchRequest, partial(users.handle_user_search, UserSearchIndex())
        ),
        "get-user": create_workspace_handler(users.UserRequest, users.get_user_details),
        "list-groups": create_workspace_handler(EmptyRequest, users.list_known_groups),
        "set-groups": create_workspace_handler(users.SetGroupsRequest, users.handle_set_groups),
        "set-lock": create_workspace_handler(users.SetLockRequest, users.handle_set_lock),
        # Enrolment
        "start-enrolment": create_workspace_handler(
            enrolment.StartEnrolmentRequest, sessions.start_session
        ),
        "add-enrolment-sample": create_streaming_handler(
            enrolment.EnrolmentSampleRequest, sessions.add_sample
        ),
        "enrol-from-files": create_workspace_handler(
            enrolment.EnrolmentFilesRequest, sessions.enrol_from_uploads
        ),
        "get-enrolment-progress": create_workspace_handler(
            enrolment.EnrolmentSessionRequest, sessions.get_progress
        ),
        "store-enrolment": create_workspace_handler(
            enrolment.EnrolmentSessionRequest, sessions.store_samples
        ),
        "discard-enrolment": create_workspace_handler(
            enrolment.EnrolmentSessionRequest, sessions.discard_session
        ),
        # Trial verification
        "train-user": create_workspace_handler(users.UserRequest, verification.ensure_user_trained),
        "run-trial": create_streaming_handler(
            verification.TrialVerificationRequest, verification.run_trial_verification
        ),
        # Terminals
        "get-fleet": create_workspace_handler(EmptyRequest, fleet.get_fleet_status),
        "list-pairing-requests": create_workspace_handler(
            fleet.DriveRequest, fleet.list_pairing_request_names
        ),
        "approve-terminal": create_workspace_handler(
            fleet.TerminalApprovalRequest, fleet.handle_terminal_approval
        ),
        "get-evidence": create_workspace_handler(users.UserRequest, fleet.get_evidence),
        "decide-enrolment": create_workspace_handler(
            fleet.EnrolmentDecisionRequest, fleet.handle_enrolment_decision
        ),
    }
    app = create_page_app(_PAGE_DIRECTORY, token, max_request_bytes=MAX_REQUEST_BYTES)
    for route, handler in handlers_by_route.items():
        app.router.add_post(f"/api/{route}", handler)
    app.on_shutdown.append(lambda _: asyncio.to_thread(job_runner.close))
    return app


def _get_status(
    workspace_directory: Path, pad: Pad, job_runner: BackgroundJobRunner
) -> dict[str, object]:
    """Return the status that every tab polls. It has no "change_token" without a workspace."""
    job = job_runner.latest_job
    status: dict[str, object] = {
        "workspace_directory": str(workspace_directory.absolute()),
        "job": asdict(job) if job else None,
        "pad": msgspec.to_builtins(pad.get_status()),
        "mounted_drives": drives.list_mounted_drives(),
    }
    with (
        suppress(DatabaseAbsentError),
        Workspace(workspace_directory) as workspace,
        workspace.open_transaction(writing=False),
    ):
        get_keyring(workspace)  # Raises DatabaseAbsentError if initialisation was interrupted.
        status["change_token"] = compute_change_token(workspace)
        status["last_drive_path"] = drives.get_last_drive_path(workspace)
        status["delivery"] = fleet.summarise_delivery(workspace)
    return status
