"""The workspace database, with the operations on settings and users that most commands need.

schema.sql and migration.sql define the tables.
"""

import contextlib
import copy
import random
from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import Any

from edge.common.crypto import compute_digest, generate_id
from edge.common.database import Database
from edge.common.identifiers import get_comparison_key, normalise_name, validate_new_name
from edge.common.serialisation import deserialise_value, serialise_value
from edge.errors import PadsignError, UnknownUserError
from edge.features.preprocessing import preprocess_signature
from edge.features.replay_detection import (
    compute_replay_descriptor,
    decode_replay_descriptors,
    encode_replay_descriptors,
)
from edge.signature import Float64Array, Signature
from edge.verification.settings import FleetSettings
from trainer.workspace import archive
from trainer.workspace.errors import (
    CorruptReferencesError,
    SimilarUserIdError,
    UserAlreadyEnrolledError,
    UserNotEnrolledError,
    UserNotTrainedError,
)

DEFAULT_GROUP = "default"
# The pseudo-groups of the change log. No group name is empty or starts with a space.
TOMBSTONE_CHANNEL = ""
FLEET_ID_CHANNEL = " ids"

_REFERENCES_DIGEST_BYTES = 8
_COHORT_OVERSAMPLING_FACTOR = 3  # A sampled row id may belong to an erased user.


class Workspace(Database):
    FILE_NAME = "workspace.sqlite"
    SCHEMA = files(__package__).joinpath("schema.sql").read_text(encoding="utf-8")
    MIGRATION = files(__package__).joinpath("migration.sql").read_text(encoding="utf-8")
    ABSENT_CAUSE = "there is no workspace at {directory}"
    ABSENT_REMEDY = (
        "name one with --workspace, bring a lost one back with `padsign restore FILE`, or start a "
        "new fleet with `padsign init`"
    )

    def migrate_rows(self) -> None:
        self.sql.create_function("get_comparison_key", 1, get_comparison_key)
        self.execute_write("UPDATE users SET comparison_key = get_comparison_key(name)")
        self.execute_write(
            "INSERT INTO changes SELECT NULL, ?, person FROM "
            "(SELECT person FROM users UNION "
            "SELECT person FROM enrolments WHERE signatures IS NOT NULL)",
            FLEET_ID_CHANNEL,
        )

    def require_transaction(self) -> None:
        """Guard a function whose queries must all read the same snapshot."""
        if not self.sql.in_transaction:
            raise RuntimeError("a transaction must be open")

    def disable_fsync(self) -> None:
        """Trade durability for speed on this connection, to fill a benchmark's workspace."""
        self.sql.execute("PRAGMA synchronous = OFF")

    def get_settings(self) -> FleetSettings:
        return self.get_metadata("settings", FleetSettings) or FleetSettings()

    def update_settings(self, **changes: Any) -> FleetSettings:
        """Return the new settings. A change of the feature selection queues every user."""
        with self.open_transaction():
            old_settings = self.get_settings()
            new_settings = copy.replace(old_settings, **changes)
            self.set_metadata("settings", new_settings)
            if new_settings.calibration.asf != old_settings.calibration.asf:
                self.mark_untrained()
        return new_settings

    def get_serial(self) -> int:
        """Return the serial number of the last push."""
        return self.get_metadata("serial", int) or 0

    def get_revision(self) -> int:
        """Return the revision of the last entry in the change log."""
        return self.get_last_row_id("changes")

    def get_last_row_id(self, table_name: str) -> int:
        """Return the last id that an AUTOINCREMENT table assigned, or 0 if it assigned none."""
        return self.fetch_scalar("SELECT seq FROM sqlite_sequence WHERE name = ?", table_name) or 0

    def publish_id(self, subject_id: bytes) -> None:
        """Have the next push tell every terminal whether the id of `subject_id` is in use."""
        self.execute_write("REPLACE INTO changes VALUES (NULL, ?, ?)", FLEET_ID_CHANNEL, subject_id)

    def mark_user_changed(self, user_row_id: int) -> None:
        """Have the next push carry this user to the terminals of their groups."""
        self.execute_write(
            "REPLACE INTO changes SELECT NULL, branch, person "
            "FROM members JOIN users ON id = user WHERE user = ?",
            user_row_id,
        )

    def record_admin_change(self, user_row_id: int) -> None:
        """Record a change by the administrator that a restore of an older backup would revert."""
        references_digest = self.get_references_digest(user_row_id)
        query = "REPLACE INTO user_changes VALUES (NULL, ?, ?)"
        self.execute_write(query, user_row_id, references_digest)

    def find_user_row_id(self, user_name: str) -> int | None:
        return self.fetch_scalar("SELECT id FROM users WHERE name = ?", user_name)

    def get_user_row_id(self, user_name: str) -> int:
        user_row_id = self.find_user_row_id(user_name)
        if user_row_id is None:
            raise UserNotEnrolledError(user_name)
        return user_row_id

    def find_conflicting_name(self, user_name: str) -> str | None:
        """Return another enrolled id that has the same comparison key as `user_name`."""
        query = "SELECT name FROM users WHERE comparison_key = ? AND name != ?"
        return self.fetch_scalar(query, get_comparison_key(user_name), user_name)

    def get_subject_id(self, user_row_id: int) -> bytes:
        """The result is None if the user has been erased since `user_row_id` was read."""
        return self.fetch_scalar("SELECT person FROM users WHERE id = ?", user_row_id)

    def get_user_groups(self, user_row_id: int) -> tuple[str, ...]:
        return tuple(self.fetch_column("SELECT branch FROM members WHERE user = ?", user_row_id))

    def list_groups(self) -> list[str]:
        """Return the groups that have a user, with one index lookup for each group."""
        query = "SELECT min(branch) FROM members WHERE branch > ?"
        groups = []
        group = ""
        while group := self.fetch_scalar(query, group):
            groups.append(group)
        return groups

    def set_user_groups(self, user_row_id: int, groups: Iterable[str]) -> bool:
        """Return whether the user's groups changed."""
        new_groups = normalise_group_names(groups)
        old_groups = self.get_user_groups(user_row_id)
        if old_groups and new_groups == normalise_group_names(old_groups):
            return False
        self.validate_new_groups(new_groups)
        if old_groups:
            self.record_admin_change(user_row_id)
        self.mark_user_changed(user_row_id)  # The old groups' terminals must delete the user.
        self.execute_write("DELETE FROM members WHERE user = ?", user_row_id)
        for group in new_groups:
            self.execute_write("INSERT INTO members VALUES (?, ?)", user_row_id, group)
        self.mark_user_changed(user_row_id)
        return True

    def validate_new_groups(self, groups: Iterable[str]) -> None:
        """A group that has a user may keep a name that only format 1 allowed."""
        for group in groups:
            if not self.fetch_scalar("SELECT 1 FROM members WHERE branch = ?", group):
                validate_new_name(group)

    def validate_new_user_name(self, user_name: str) -> None:
        """Raise PadsignError unless a new user can have the id `user_name`."""
        if self.find_user_row_id(user_name):
            raise UserAlreadyEnrolledError(user_name)
        validate_new_name(user_name)
        self._check_no_id_conflict(user_name)

    def _check_no_id_conflict(self, user_name: str) -> None:
        if conflicting_name := self.find_conflicting_name(user_name):
            raise SimilarUserIdError(user_name, conflicting_name)

    def enrol_user(
        self,
        user_name: str,
        signatures: Sequence[Signature],
        *,
        replace: bool,
        groups: Sequence[str] = (),
    ) -> bool:
        """Store `signatures` as the user's references. Return whether anything changed."""
        serialised_references = serialise_value(tuple(signatures))
        with self.open_transaction():
            user_row_id = self.find_user_row_id(user_name)
            if user_row_id is None:
                self.validate_new_user_name(user_name)
                self.add_user(user_name, generate_id(), serialised_references, groups)
                return True
            _, stored_references = self.get_serialised_references(user_row_id)
            if stored_references != serialised_references and not replace:
                raise UserAlreadyEnrolledError(user_name)
            return self.update_enrolment(user_row_id, serialised_references, groups)

    def add_user(
        self, user_name: str, subject_id: bytes, serialised_references: bytes, groups: Iterable[str]
    ) -> int:
        """Return the row id of the new user."""
        self._check_no_id_conflict(user_name)
        query = "INSERT INTO users (name, person, comparison_key) VALUES (?, ?, ?)"
        cursor = self.execute_write(query, user_name, subject_id, get_comparison_key(user_name))
        user_row_id = cursor.lastrowid
        assert user_row_id is not None
        self.publish_id(subject_id)
        query = "INSERT INTO signatures VALUES (?, ?)"
        self.execute_write(query, user_row_id, serialised_references)
        self.set_user_groups(user_row_id, groups)
        self.mark_untrained([user_name])
        return user_row_id

    def update_enrolment(
        self, user_row_id: int, serialised_references: bytes, groups: Sequence[str]
    ) -> bool:
        """Set the references, and the groups unless none is given. Return whether any changed."""
        _, stored_references = self.get_serialised_references(user_row_id)
        have_references_changed = stored_references != serialised_references
        if have_references_changed:
            self.replace_references(user_row_id, serialised_references)
        have_groups_changed = bool(groups) and self.set_user_groups(user_row_id, groups)
        return have_references_changed or have_groups_changed

    def replace_references(self, user_row_id: int, serialised_references: bytes) -> None:
        """Replace the references, and retire the model and the adapted templates."""
        user_name, old_references = self.get_serialised_references(user_row_id)
        with contextlib.suppress(PadsignError):  # Replacement is the remedy for corrupt references.
            for reference in deserialise_references(user_name, old_references):
                self._add_retired_replay_descriptor(user_row_id, reference)
        archive.retire_enrolment(self, user_row_id)
        archive.delete_archived_references(self, user_row_id, serialised_references)
        query = "UPDATE signatures SET packed = ? WHERE user = ?"
        self.execute_write(query, serialised_references, user_row_id)
        self.record_admin_change(user_row_id)
        query = "UPDATE users SET replaced_after = ? WHERE id = ?"
        self.execute_write(query, self.get_serial(), user_row_id)
        self.mark_untrained([user_name])
        self.mark_user_changed(user_row_id)

    def _add_retired_replay_descriptor(self, user_row_id: int, reference: Signature) -> None:
        descriptor = compute_replay_descriptor(preprocess_signature(reference))
        query = "INSERT OR IGNORE INTO retired VALUES (?, ?)"
        self.execute_write(query, user_row_id, encode_replay_descriptors([descriptor]))

    def get_retired_replay_descriptors(self, user_row_id: int) -> tuple[Float64Array, ...]:
        """Return the replay descriptors of the user's replaced references."""
        query = "SELECT imprint FROM retired WHERE user = ?"
        encoded_descriptors = b"".join(self.fetch_column(query, user_row_id))
        return tuple(decode_replay_descriptors(encoded_descriptors))

    def get_serialised_references(self, user_row_id: int) -> tuple[str, bytes]:
        """Return the user's name and references: the arguments of `deserialise_references`."""
        query = "SELECT name, packed FROM users JOIN signatures ON user = id WHERE id = ?"
        row = self.sql.execute(query, (user_row_id,)).fetchone()
        if row is None:
            raise UnknownUserError("the user was removed meanwhile")
        return row

    def get_references_digest(self, user_row_id: int) -> bytes:
        _, serialised_references = self.get_serialised_references(user_row_id)
        return compute_digest(serialised_references)[:_REFERENCES_DIGEST_BYTES]

    def mark_untrained(self, user_names: Sequence[str] | None = None) -> None:
        """Queue these users, or all, for training. Their models stay in use until then."""
        if user_names is None:
            self.execute_write("INSERT OR IGNORE INTO untrained (user) SELECT id FROM users")
            return
        for user_name in user_names:
            user_row_id = self.get_user_row_id(user_name)
            self.execute_write("INSERT OR IGNORE INTO untrained (user) VALUES (?)", user_row_id)

    def list_untrained_users(self) -> list[int]:
        return self.fetch_column("SELECT user FROM untrained ORDER BY user")

    def sample_cohort(self, user_row_id: int, max_count: int) -> list[int]:
        """Return the row ids of up to `max_count` other users, in time independent of the total."""
        max_row_id = self.fetch_scalar("SELECT max(id) FROM users") or 0
        sample_size = min(_COHORT_OVERSAMPLING_FACTOR * max_count, max_row_id)
        sampled_row_ids = random.Random(user_row_id).sample(range(1, max_row_id + 1), sample_size)
        cohort_row_ids = [
            row_id
            for row_id in sampled_row_ids
            if row_id != user_row_id and self.get_subject_id(row_id)
        ]
        return cohort_row_ids[:max_count]

    def save_model(
        self,
        user_row_id: int,
        training_references: bytes,
        model: bytes,
        cohort_row_ids: Sequence[int],
    ) -> bool:
        """Store `model`, and return True.

        Return False if the references changed or a cohort member was erased during training.
        """
        with self.open_transaction():
            query = "SELECT packed FROM signatures WHERE user = ?"
            if self.fetch_scalar(query, user_row_id) != training_references:
                return False
            if not all(map(self.get_subject_id, cohort_row_ids)):
                return False
            archive.retire_model(self, user_row_id)
            was_pushed = archive.delete_archived_model(self, user_row_id, model)
            first_serial = self.get_serial() if was_pushed else archive.get_first_serial(self)
            query = "INSERT INTO models VALUES (?, ?, ?)"
            self.execute_write(query, user_row_id, model, first_serial)
            for member_row_id in cohort_row_ids:
                self.execute_write("INSERT INTO cohorts VALUES (?, ?)", user_row_id, member_row_id)
            self.execute_write("DELETE FROM untrained WHERE user = ?", user_row_id)
            self.mark_user_changed(user_row_id)
        return True

    def find_model(self, user_row_id: int) -> bytes | None:
        return self.fetch_scalar("SELECT model FROM models WHERE user = ?", user_row_id)

    def get_model(self, user_name: str) -> bytes:
        model = self.find_model(self.get_user_row_id(user_name))
        if model is None:
            raise UserNotTrainedError(user_name)
        return model


def normalise_group_names(groups: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct normalised names in order, or DEFAULT_GROUP alone if there is none."""
    return tuple(sorted(set(map(normalise_name, groups)))) or (DEFAULT_GROUP,)


def deserialise_references(user_name: str, serialised_references: bytes) -> tuple[Signature, ...]:
    """`user_name` appears only in the error."""
    try:
        return deserialise_value(serialised_references, tuple[Signature, ...])
    except ValueError as error:
        raise CorruptReferencesError(user_name, str(error)) from None
