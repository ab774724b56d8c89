"""Restore the use of pressure for users whose references only partly have it.

A model uses pressure only if every reference has it. Enrolment drops the references without
pressure, but a workspace of format 1 can still hold a mixed set.
"""

import logging

from edge.common.serialisation import serialise_value
from edge.enrolment.progress import MIN_REFERENCE_COUNT
from trainer.workspace.database import Workspace, deserialise_references
from trainer.workspace.errors import CorruptReferencesError

logger = logging.getLogger(__name__)


def drop_references_without_pressure(workspace: Workspace) -> dict[str, int]:
    """Repair the users who wait for training, and return the dropped count by user name.

    A user is left unchanged unless MIN_REFERENCE_COUNT references have pressure. The replaced
    set is archived like any other, so earlier decisions stay reproducible.
    """
    dropped_counts = {}
    for user_row_id in workspace.list_untrained_users():
        with workspace.open_transaction():
            if not workspace.get_subject_id(user_row_id):  # removed concurrently
                continue
            user_name, serialised_references = workspace.get_serialised_references(user_row_id)
            try:
                references = deserialise_references(user_name, serialised_references)
            except CorruptReferencesError:  # Training reports it.
                continue
            with_pressure = tuple(reference for reference in references if reference.has_pressure)
            if MIN_REFERENCE_COUNT <= len(with_pressure) < len(references):
                workspace.replace_references(user_row_id, serialise_value(with_pressure))
                dropped_counts[user_name] = len(references) - len(with_pressure)
    if dropped_counts:
        logger.info("dropped references without pressure for %d users", len(dropped_counts))
    return dropped_counts
