-- Format 1 to format 2. A new workspace runs this too, after schema.sql.

ALTER TABLE locks ADD COLUMN by_desktop INTEGER NOT NULL DEFAULT 1;

-- Ids with the same comparison key are in conflict. Format 1 allowed them, so it is not unique.
ALTER TABLE users ADD COLUMN comparison_key TEXT NOT NULL DEFAULT '';
CREATE INDEX users_by_comparison_key ON users (comparison_key);

-- The users whom the administrator has changed since their enrolment, in the order of the changes.
-- Each update lists the latest, so that a restored workspace can tell what it would revert.
CREATE TABLE user_changes (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    user INTEGER NOT NULL UNIQUE REFERENCES users ON DELETE CASCADE,
    references_digest BLOB NOT NULL
);

-- Terminal enrolments that were erased without having been accepted. Their verdicts prove nothing.
CREATE TABLE erased_unaccepted (person BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TRIGGER erasing_unaccepted AFTER DELETE ON enrolments WHEN NOT old.accepted
BEGIN INSERT OR IGNORE INTO erased_unaccepted VALUES (old.person); END;

-- The evidence archive: see archive.py. `first_serial` is the first push that can carry the row.
ALTER TABLE models ADD COLUMN first_serial INTEGER NOT NULL DEFAULT 1;
ALTER TABLE refreshed ADD COLUMN first_serial INTEGER NOT NULL DEFAULT 1;
-- An audit entry holds the same bytes, so the archive needs no copy.
ALTER TABLE refreshed ADD COLUMN is_logged INTEGER NOT NULL DEFAULT 0;
CREATE TABLE archived_items (
    id INTEGER PRIMARY KEY,
    person BLOB NOT NULL,
    kind TEXT NOT NULL,  -- 'references', 'model' or 'template'
    digest BLOB NOT NULL,  -- SHA-256 of `data`
    data BLOB NOT NULL,
    UNIQUE (person, digest)
);
-- After an erasure has deleted a model's forests, `model_digest` no longer starts with `version`.
CREATE TABLE archived_models (
    id INTEGER PRIMARY KEY,
    person BLOB NOT NULL,
    version TEXT NOT NULL,
    model_digest BLOB NOT NULL,
    references_digest BLOB NOT NULL,
    UNIQUE (person, version)
);
CREATE TABLE archived_cohorts (
    model INTEGER REFERENCES archived_models ON DELETE CASCADE,
    member INTEGER REFERENCES users,
    PRIMARY KEY (model, member)
) WITHOUT ROWID;
CREATE INDEX archived_cohorts_by_member ON archived_cohorts (member);
-- Format 1 did not log forest scores, so they are computed before an erasure deletes the forests.
CREATE TABLE archived_forest_scores (
    person BLOB, detail_digest BLOB, name TEXT, score REAL NOT NULL,
    PRIMARY KEY (person, detail_digest, name)
) WITHOUT ROWID;

-- The id of a user erased under a legal hold, by which its release finds their archive.
ALTER TABLE erasures ADD COLUMN held_name TEXT;
CREATE INDEX erasures_by_held_name ON erasures (held_name) WHERE held_name IS NOT NULL;
