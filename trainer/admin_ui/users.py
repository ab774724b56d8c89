"""The routes of the People view: search, details, groups, locks and removal."""

from typing import Annotated

import msgspec
import numpy as np

from edge.common.identifiers import normalise_name
from edge.errors import PadsignError
from edge.pad import PreviewPoint
from edge.signature import Signature
from trainer.admin_ui.error_messages import format_ui_error
from trainer.admin_ui.jobs import BackgroundJobResult
from trainer.admin_ui.user_search import UserSearchIndex
from trainer.common.progress import ProgressCallback
from trainer.fleet.lock_origin import get_lock_origin
from trainer.fleet.user_status import set_user_locked
from trainer.users import removal
from trainer.workspace import terminals
from trainer.workspace.database import DEFAULT_GROUP, Workspace, deserialise_references
from trainer.workspace.erasures import has_legal_hold
from trainer.workspace.models import is_user_untrained

PAGE_SIZE = 50
_PREVIEW_SIZE_MM = (90, 26)  # The minimum view of `InkCanvas` in ink.js.
_MAX_PREVIEW_POINT_COUNT = 1000

GroupNames = Annotated[list[str], msgspec.Meta(max_length=500)]


class UserSearchRequest(msgspec.Struct):
    query: Annotated[str, msgspec.Meta(max_length=400)] = ""
    offset: Annotated[int, msgspec.Meta(ge=0)] = 0


class UserRequest(msgspec.Struct):
    user: str


class SetGroupsRequest(UserRequest):
    groups: GroupNames


class SetLockRequest(UserRequest):
    is_locked: bool


def handle_user_search(
    search_index: UserSearchIndex, workspace: Workspace, request: UserSearchRequest
) -> dict[str, object]:
    """Return one page of matches: the last one if `request.offset` is beyond the end."""
    names = search_index.search_users(workspace, request.query)
    last_page_offset = max(len(names) - 1, 0) // PAGE_SIZE * PAGE_SIZE
    offset = min(request.offset, last_page_offset)
    users = []
    for name in names[offset : offset + PAGE_SIZE]:
        user_row_id = workspace.find_user_row_id(name)
        if user_row_id:  # Otherwise the user was removed after the search.
            users.append(_summarise_user(workspace, name, user_row_id))
    return {"total_count": len(names), "offset": offset, "page_size": PAGE_SIZE, "users": users}


def _summarise_user(workspace: Workspace, name: str, user_row_id: int) -> dict[str, object]:
    return {
        "user": name,
        "groups": workspace.get_user_groups(user_row_id),
        "is_trained": not is_user_untrained(workspace, user_row_id),
        "lock_origin": get_lock_origin(workspace, workspace.get_subject_id(user_row_id)),
    }


def is_user_locked(workspace: Workspace, user_row_id: int) -> bool:
    return get_lock_origin(workspace, workspace.get_subject_id(user_row_id)) is not None


def get_user_details(workspace: Workspace, request: UserRequest) -> dict[str, object]:
    name = normalise_name(request.user)
    user_row_id = workspace.get_user_row_id(name)
    details = _summarise_user(workspace, name, user_row_id)
    details["has_legal_hold"] = has_legal_hold(workspace, name)
    try:
        references = deserialise_references(*workspace.get_serialised_references(user_row_id))
    except PadsignError as error:  # The page must still offer Enrol again and Remove.
        return details | {"previews": [], "error": format_ui_error(error)}
    return details | {"previews": [create_preview(reference) for reference in references]}


def create_preview(signature: Signature) -> list[PreviewPoint]:
    """Return the trajectory, scaled to fit `_PREVIEW_SIZE_MM`, without time or pressure."""
    if not signature.point_count:
        return []
    xy = signature.xy - signature.xy.min(axis=0)
    scale = np.max(xy / _PREVIEW_SIZE_MM) or 1.0
    stride = signature.point_count // _MAX_PREVIEW_POINT_COUNT + 1
    x_mm, y_mm = (xy[::stride] / scale).round(2).T.tolist()
    starts_stroke = np.diff(signature.stroke[::stride], prepend=-1) > 0
    return list(zip(x_mm, y_mm, starts_stroke.tolist(), strict=True))


def list_known_groups(workspace: Workspace, _: object) -> list[str]:
    """Return the groups of all users and active terminals, with the default group first."""
    groups = set(workspace.list_groups())
    for terminal in terminals.get_terminals(workspace).values():
        if not terminal.is_revoked:
            groups.update(terminal.groups)
    return [DEFAULT_GROUP, *sorted(groups - {DEFAULT_GROUP})]


def handle_set_groups(workspace: Workspace, request: SetGroupsRequest) -> None:
    with workspace.open_transaction():
        user_row_id = workspace.get_user_row_id(normalise_name(request.user))
        workspace.set_user_groups(user_row_id, request.groups)


def handle_set_lock(workspace: Workspace, request: SetLockRequest) -> None:
    set_user_locked(workspace, normalise_name(request.user), locked=request.is_locked)


def run_removal_job(
    user: str, workspace: Workspace, report_progress: ProgressCallback
) -> BackgroundJobResult:
    (removal_result,), training_result = removal.remove_users(workspace, [user], report_progress)
    lines = ["each terminal erases them when it gets a USB drive that was updated after this"]
    if removal_result.erasure_ids:
        erasure_ids = ", ".join(removal_result.erasure_ids)
        lines.append(f"under Terminals, the erasure has the number {erasure_ids}")
    warnings = [
        f"“{name}” is not retrained: {format_ui_error(error)}"
        for name, error in training_result.failed.items()
    ]
    if removal_result.has_legal_hold:
        warnings.append("their ink stays in the audit logs, under a legal hold")
    title = f"“{removal_result.user}” is erased from this desktop"
    return BackgroundJobResult(title, lines, warnings)
