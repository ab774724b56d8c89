"""The evidence archive: superseded references, models and adapted templates that were pushed.

A terminal's decisions can be collected long after it made them, so anything that a push may have
carried is kept until its subject is erased. An item is stored once: it moves here when it stops
being current, unless an audit entry holds it.
"""

from contextlib import suppress
from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from edge.common.crypto import compute_digest
from edge.common.serialisation import has_valid_checksum
from edge.errors import CorruptModelError
from edge.protocol.audit import AuditEntry, compute_model_version

if TYPE_CHECKING:
    from trainer.workspace.database import Workspace

DRIVE_LOCK_FILE = "stick.lock"  # locked for the whole of a push

type _ItemType = Literal["references", "model", "template"]


@dataclass(frozen=True, slots=True)
class StoredModel:
    """A serialised model and its serialised references. Each is None if missing or corrupt."""

    model: bytes | None
    references: bytes | None
    are_forests_erased: bool


def get_first_serial(workspace: Workspace) -> int:
    """Return the serial of the first push that can carry what this transaction stores."""
    # A push increments the serial before it reads the models, so a running one counts too.
    is_push_running = _is_file_locked(workspace.directory / DRIVE_LOCK_FILE)
    return workspace.get_serial() if is_push_running else workspace.get_serial() + 1


def _is_file_locked(path: Path) -> bool:
    from filelock import FileLock, Timeout  # slow to import, and only training needs it

    try:
        with FileLock(path, mode=0o600, blocking=False):
            return False
    except Timeout:
        return True


def retire_model(workspace: Workspace, user_row_id: int) -> None:
    """Delete the user's current model, and archive it if a push may have carried it."""
    query = "SELECT CAST(model AS BLOB) FROM models WHERE user = ? AND first_serial <= ?"
    pushed_model = workspace.fetch_scalar(query, user_row_id, workspace.get_serial())
    if pushed_model and has_valid_checksum(pushed_model[1:]):  # Byte 0 is the model's format.
        _archive_model(workspace, user_row_id, pushed_model)
    workspace.execute_write("DELETE FROM models WHERE user = ?", user_row_id)


def _archive_model(workspace: Workspace, user_row_id: int, model: bytes) -> None:
    subject_id = workspace.get_subject_id(user_row_id)
    model_digest = _store_item(workspace, subject_id, "model", model)
    _, references = workspace.get_serialised_references(user_row_id)
    cursor = workspace.execute_write(
        "REPLACE INTO archived_models VALUES (NULL, ?, ?, ?, ?)",
        subject_id,
        compute_model_version(model),
        model_digest,
        compute_digest(references),
    )
    model_row_id = cursor.lastrowid
    assert model_row_id is not None
    query = "INSERT INTO archived_cohorts SELECT ?, member FROM cohorts WHERE model = ?"
    workspace.execute_write(query, model_row_id, user_row_id)
    if has_erased_cohort_member(workspace, user_row_id):
        _erase_forests(workspace, model_row_id)


def has_erased_cohort_member(workspace: Workspace, user_row_id: int) -> bool:
    """Return whether the user's current forests were fitted on a user who is now erased."""
    return bool(workspace.fetch_scalar("SELECT erasing FROM untrained WHERE user = ?", user_row_id))


def delete_archived_model(workspace: Workspace, user_row_id: int, model: bytes) -> bool:
    """Delete the archive's copy of a `model` that becomes current. Return whether it had one."""
    subject_id = workspace.get_subject_id(user_row_id)
    query = "DELETE FROM archived_models WHERE person = ? AND version = ?"
    cursor = workspace.execute_write(query, subject_id, compute_model_version(model))
    was_archived = cursor.rowcount > 0
    if was_archived:
        _delete_unused_models(workspace, subject_id)
    return was_archived


def retire_templates(workspace: Workspace, user_row_id: int, *, keep_count: int = 0) -> int:
    """Delete all but the user's newest `keep_count` adapted templates, and return how many.

    Those that a push may have carried are archived.
    """
    rows = workspace.sql.execute(
        "SELECT id, CAST(trace AS BLOB), first_serial <= ? AND NOT is_logged FROM refreshed "
        "WHERE user = ? ORDER BY id DESC LIMIT -1 OFFSET ?",
        (workspace.get_serial(), user_row_id, keep_count),
    ).fetchall()
    subject_id = workspace.get_subject_id(user_row_id)
    for template_row_id, template, needs_archiving in reversed(rows):
        if needs_archiving:
            _store_item(workspace, subject_id, "template", template)
        workspace.execute_write("DELETE FROM refreshed WHERE id = ?", template_row_id)
    return len(rows)


def retire_enrolment(workspace: Workspace, user_row_id: int) -> None:
    """Retire the user's model and adapted templates before their references are discarded."""
    retire_model(workspace, user_row_id)
    retire_templates(workspace, user_row_id)
    subject_id = workspace.get_subject_id(user_row_id)
    _, references = workspace.get_serialised_references(user_row_id)
    query = "SELECT 1 FROM archived_models WHERE person = ? AND references_digest = ?"
    if workspace.fetch_scalar(query, subject_id, compute_digest(references)):
        _store_item(workspace, subject_id, "references", references)


def delete_archived_references(workspace: Workspace, user_row_id: int, references: bytes) -> None:
    """Delete the archive's copy of `references` that become current again."""
    subject_id = workspace.get_subject_id(user_row_id)
    query = "DELETE FROM archived_items WHERE person = ? AND digest = ?"
    workspace.execute_write(query, subject_id, compute_digest(references))


def delete_archive(workspace: Workspace, subject_id: bytes) -> None:
    for table_name in ("archived_models", "archived_items", "archived_forest_scores"):
        workspace.execute_write(f"DELETE FROM {table_name} WHERE person = ?", subject_id)


def list_dependent_subject_ids(workspace: Workspace, member_row_id: int) -> list[bytes]:
    """Return the subjects who have a current or archived model with this user in its cohort."""
    return workspace.fetch_column(
        "SELECT person FROM cohorts JOIN users ON id = model WHERE member = ?1 UNION "
        "SELECT person FROM archived_cohorts JOIN archived_models ON id = model WHERE member = ?1",
        member_row_id,
    )


def save_forest_scores(workspace: Workspace, entry: AuditEntry, scores: dict[str, float]) -> None:
    query = "REPLACE INTO archived_forest_scores VALUES (?, ?, ?, ?)"
    for name, score in scores.items():
        workspace.execute_write(query, entry.subject_id, entry.detail_digest, name, score)


def read_forest_scores(workspace: Workspace, entry: AuditEntry) -> dict[str, float]:
    query = "SELECT name, score FROM archived_forest_scores WHERE person = ? AND detail_digest = ?"
    return dict(workspace.sql.execute(query, (entry.subject_id, entry.detail_digest)))


def erase_cohort_member(workspace: Workspace, member_row_id: int) -> None:
    """Delete the forests of each archived model that has this user in its cohort."""
    query = "SELECT model FROM archived_cohorts WHERE member = ?"
    for model_row_id in workspace.fetch_column(query, member_row_id):
        _erase_forests(workspace, model_row_id)


def _erase_forests(workspace: Workspace, model_row_id: int) -> None:
    """Keep the rest of the model. A corrupt model cannot be split, so all of it is deleted."""
    from edge.scoring.model import UserModel  # slow to import, and seldom needed

    query = "SELECT person, model_digest FROM archived_models WHERE id = ?"
    subject_id, old_digest = workspace.sql.execute(query, (model_row_id,)).fetchone()
    new_digest = b""
    with suppress(CorruptModelError):
        model = UserModel.from_bytes(_read_item(workspace, subject_id, old_digest) or b"")
        model_without_forests = replace(model, forests={}).to_bytes()
        new_digest = _store_item(workspace, subject_id, "model", model_without_forests)
    query = "UPDATE archived_models SET model_digest = ? WHERE id = ?"
    workspace.execute_write(query, new_digest, model_row_id)
    workspace.execute_write("DELETE FROM archived_cohorts WHERE model = ?", model_row_id)
    _delete_unused_models(workspace, subject_id)


def _delete_unused_models(workspace: Workspace, subject_id: bytes) -> None:
    workspace.execute_write(
        "DELETE FROM archived_items WHERE person = ?1 AND kind = 'model' AND digest NOT IN "
        "(SELECT model_digest FROM archived_models WHERE person = ?1)",
        subject_id,
    )


def find_model(workspace: Workspace, subject_id: bytes, version: str) -> StoredModel | None:
    """Return the current or archived model of `subject_id` that has this `version`."""
    current_references = read_current_references(workspace, subject_id)
    query = "SELECT CAST(model AS BLOB) FROM models JOIN users ON id = user WHERE person = ?"
    current_model = workspace.fetch_scalar(query, subject_id)
    if current_model and compute_model_version(current_model) == version:
        return StoredModel(current_model, current_references, are_forests_erased=False)
    row = workspace.sql.execute(
        "SELECT model_digest, references_digest FROM archived_models "
        "WHERE person = ? AND version = ?",
        (subject_id, version),
    ).fetchone()
    if row is None:
        return None
    model_digest, references_digest = row
    if current_references and compute_digest(current_references) == references_digest:
        references: bytes | None = current_references
    else:
        references = _read_item(workspace, subject_id, references_digest)
    model = _read_item(workspace, subject_id, model_digest)
    are_forests_erased = compute_model_version(model or b"") != version
    return StoredModel(model, references, are_forests_erased)


def read_current_references(workspace: Workspace, subject_id: bytes) -> bytes | None:
    query = "SELECT CAST(packed AS BLOB) FROM signatures JOIN users ON id = user WHERE person = ?"
    return workspace.fetch_scalar(query, subject_id)


def read_templates(workspace: Workspace, subject_id: bytes) -> list[bytes]:
    """Return the subject's archived and then current adapted templates, oldest first."""
    archived_templates = workspace.fetch_column(
        "SELECT CAST(data AS BLOB) FROM archived_items WHERE person = ? AND kind = 'template' "
        "ORDER BY id",
        subject_id,
    )
    current_templates = workspace.fetch_column(
        "SELECT CAST(trace AS BLOB) FROM refreshed JOIN users ON users.id = user "
        "WHERE person = ? ORDER BY refreshed.id",
        subject_id,
    )
    return archived_templates + current_templates


def _store_item(
    workspace: Workspace, subject_id: bytes, item_type: _ItemType, data: bytes
) -> bytes:
    """Return the digest by which `_read_item` finds `data`."""
    item_digest = compute_digest(data)
    workspace.execute_write(
        "INSERT INTO archived_items VALUES (NULL, ?, ?, ?, ?) "
        "ON CONFLICT (person, digest) DO UPDATE SET data = excluded.data",
        subject_id,
        item_type,
        item_digest,
        data,
    )
    return item_digest


def _read_item(workspace: Workspace, subject_id: bytes, item_digest: bytes) -> bytes | None:
    """Return None if the item is missing or corrupt."""
    query = "SELECT CAST(data AS BLOB) FROM archived_items WHERE person = ? AND digest = ?"
    data = workspace.fetch_scalar(query, subject_id, item_digest)
    return data if data and compute_digest(data) == item_digest else None
