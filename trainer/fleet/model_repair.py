"""Find and replace corrupt models in the workspace, so that no push carries one."""

import logging

from edge.common.serialisation import has_valid_checksum
from edge.protocol.payloads import UserRecord
from edge.scoring.model import is_model_intact
from trainer.common.progress import ProgressCallback
from trainer.workspace import archive
from trainer.workspace.database import Workspace
from trainer.workspace.models import delete_corrupt_templates

logger = logging.getLogger(__name__)


def is_user_corrupt(user: UserRecord) -> bool:
    is_model_corrupt = bool(user.model) and not is_model_intact(user.model)
    return is_model_corrupt or not all(map(has_valid_checksum, user.adapted_templates))


def repair_users(
    workspace: Workspace, user_names: list[str], progress: ProgressCallback | None
) -> None:
    """Delete what is corrupt and train again. A user whose training fails is left untrained."""
    from trainer.training.runner import train_users  # slow to import, and seldom needed

    logger.info("retraining %d users whose stored model is corrupt", len(user_names))
    with workspace.open_transaction():
        for user_name in user_names:
            user_row_id = workspace.get_user_row_id(user_name)
            delete_corrupt_templates(workspace, user_row_id)
            archive.retire_model(workspace, user_row_id)
            workspace.mark_user_changed(user_row_id)
        workspace.mark_untrained(user_names)
    train_users(workspace, user_names, progress)
