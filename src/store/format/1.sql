-- A row's `body` is its record as JSON. The other columns repeat what it is looked up by.

CREATE TABLE meta (key TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;

CREATE TABLE projects (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    path TEXT NOT NULL,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX projects_by_path ON projects (path);

CREATE TABLE members (
    project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    person INTEGER NOT NULL,
    PRIMARY KEY (project, person)
) STRICT, WITHOUT ROWID;
CREATE INDEX members_by_person ON members (person);

CREATE TABLE cards (
    id INTEGER PRIMARY KEY,
    project INTEGER NOT NULL REFERENCES projects,
    number INTEGER NOT NULL,
    owner INTEGER NOT NULL,
    lead INTEGER,
    board_column INTEGER NOT NULL,
    shelved INTEGER NOT NULL,
    done INTEGER NOT NULL,
    state TEXT NOT NULL,
    conversation TEXT,
    due INTEGER,
    deferred_since INTEGER,
    in_motion INTEGER NOT NULL,
    holds_place INTEGER NOT NULL,
    queued_bytes INTEGER NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (project, number)
) STRICT;
CREATE INDEX cards_by_owner ON cards (owner);
CREATE INDEX cards_by_conversation ON cards (conversation, owner) WHERE conversation IS NOT NULL;
CREATE INDEX cards_delegated ON cards (lead) WHERE lead IS NOT NULL AND NOT done;
CREATE INDEX cards_due ON cards (due) WHERE due IS NOT NULL;
CREATE INDEX cards_deferred ON cards (deferred_since, owner) WHERE deferred_since IS NOT NULL;
CREATE INDEX cards_in_motion ON cards (id) WHERE in_motion;
CREATE INDEX cards_holding_places ON cards (owner) WHERE holds_place;
CREATE INDEX cards_with_events ON cards (owner, queued_bytes) WHERE queued_bytes > 0;

CREATE TABLE waits (
    id INTEGER PRIMARY KEY,
    card INTEGER NOT NULL REFERENCES cards ON DELETE CASCADE,
    kind TEXT NOT NULL,
    -- The watched card's id, or an Actions watch's target key.
    target ANY,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX waits_by_card ON waits (card);
CREATE INDEX waits_by_target ON waits (kind, target) WHERE target IS NOT NULL;

-- Apart from its wait, since it is large and is seldom read.
CREATE TABLE actions_progress (
    wait INTEGER PRIMARY KEY REFERENCES waits ON DELETE CASCADE,
    changed_at INTEGER NOT NULL,
    body TEXT NOT NULL
) STRICT;

CREATE TABLE settled_actions (
    id INTEGER PRIMARY KEY,
    wait INTEGER NOT NULL UNIQUE,
    card INTEGER NOT NULL REFERENCES cards ON DELETE CASCADE,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX settled_actions_by_card ON settled_actions (card);

CREATE TABLE notifications (
    id INTEGER PRIMARY KEY,
    person INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    due INTEGER NOT NULL,
    body TEXT NOT NULL
) STRICT;

CREATE TABLE events (
    card INTEGER NOT NULL REFERENCES cards ON DELETE CASCADE,
    sequence INTEGER NOT NULL,
    wait INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (card, sequence)
) STRICT;

CREATE TABLE history (
    id INTEGER PRIMARY KEY,
    card INTEGER NOT NULL REFERENCES cards ON DELETE CASCADE,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX history_by_card ON history (card);
