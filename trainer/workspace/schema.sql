-- Format 1. migration.sql has what format 2 adds.

-- Users. `person` is the random subject id, which is used wherever the name must not appear.
CREATE TABLE users (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    person BLOB NOT NULL UNIQUE,
    replaced_after INTEGER  -- the last push that still had their earlier references
);
CREATE TABLE signatures (
    user INTEGER PRIMARY KEY REFERENCES users ON DELETE CASCADE, packed BLOB NOT NULL
);
-- Group membership. `branch` is the name of a group.
CREATE TABLE members (
    user INTEGER REFERENCES users ON DELETE CASCADE, branch TEXT, PRIMARY KEY (user, branch)
) WITHOUT ROWID;
CREATE INDEX members_by_branch ON members (branch);
-- Replay descriptors of replaced references, so that a leaked one is still detected as a replay.
CREATE TABLE retired (
    user INTEGER REFERENCES users ON DELETE CASCADE, imprint BLOB, PRIMARY KEY (user, imprint)
);
-- Adapted templates.
CREATE TABLE refreshed (
    id INTEGER PRIMARY KEY,
    user INTEGER NOT NULL REFERENCES users ON DELETE CASCADE,
    trace BLOB NOT NULL
);
CREATE INDEX refreshed_by_user ON refreshed (user);
CREATE TABLE locks (
    person BLOB, id BLOB, lifted INTEGER NOT NULL, PRIMARY KEY (person, id)
) WITHOUT ROWID;

-- Models. `erasing` marks one that was fitted on a user who has since been erased.
CREATE TABLE untrained (
    user INTEGER PRIMARY KEY REFERENCES users ON DELETE CASCADE, erasing INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE models (user INTEGER PRIMARY KEY REFERENCES users ON DELETE CASCADE, model BLOB NOT NULL);
-- The users whose signatures are in the negative class of each model's forests.
CREATE TABLE cohorts (
    model INTEGER REFERENCES models ON DELETE CASCADE,
    member INTEGER REFERENCES users,
    PRIMARY KEY (model, member)
) WITHOUT ROWID;
CREATE INDEX cohorts_by_member ON cohorts (member);

-- Each subject's last change in each group that it was ever in. Tombstones and the fleet's ids
-- go to every terminal, and have the pseudo-groups TOMBSTONE_CHANNEL and FLEET_ID_CHANNEL.
CREATE TABLE changes (
    revision INTEGER PRIMARY KEY AUTOINCREMENT,
    branch TEXT NOT NULL,
    person BLOB NOT NULL,
    UNIQUE (person, branch)
);
CREATE INDEX changes_by_branch ON changes (branch, revision);

-- Erasure. One is `finished` once the forests are retrained and the file is rewritten.
CREATE TABLE erasures (
    person BLOB PRIMARY KEY, date TEXT NOT NULL, held INTEGER NOT NULL, finished INTEGER NOT NULL
) WITHOUT ROWID;
-- Keyed hashes of erased ids, so that a terminal enrolment that is collected later is flagged.
CREATE TABLE erased_ids (tag BLOB PRIMARY KEY, date TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX unfinished ON erasures (finished) WHERE NOT finished;
CREATE TABLE holds (name TEXT PRIMARY KEY, reason TEXT NOT NULL) WITHOUT ROWID;

-- The fleet.
CREATE TABLE pushes (serial INTEGER PRIMARY KEY, id BLOB NOT NULL);
CREATE TABLE terminals (
    id INTEGER PRIMARY KEY, fingerprint TEXT NOT NULL UNIQUE, terminal BLOB NOT NULL
);
CREATE TABLE supervisors (name TEXT PRIMARY KEY, supervisor BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE revoked (fingerprint TEXT PRIMARY KEY) WITHOUT ROWID;
-- The subjects whose templates a terminal may have held when it was revoked.
CREATE TABLE exposed (
    terminal INTEGER REFERENCES terminals, person BLOB, PRIMARY KEY (terminal, person)
) WITHOUT ROWID;

-- Uploads from terminals. An enrolment's signatures are dropped once it is accepted or declined.
CREATE TABLE enrolments (
    person BLOB PRIMARY KEY,
    terminal INTEGER NOT NULL REFERENCES terminals,
    name TEXT NOT NULL,
    supervisor TEXT NOT NULL,
    accepted INTEGER NOT NULL,
    signatures BLOB
);
CREATE INDEX enrolments_by_name ON enrolments (name);
CREATE INDEX waiting ON enrolments (name) WHERE signatures IS NOT NULL;
-- Keyed by hash too, so that a log restored from a copy loses nothing and shows as a fork.
CREATE TABLE audit (
    terminal INTEGER NOT NULL REFERENCES terminals,
    number INTEGER NOT NULL,
    hash BLOB NOT NULL,
    person BLOB,
    name TEXT,
    signed BLOB NOT NULL,
    detail BLOB,
    UNIQUE (terminal, number, hash)
);
CREATE INDEX audit_by_person ON audit (person);
CREATE INDEX audit_by_name ON audit (name, terminal, number);
