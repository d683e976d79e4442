-- Groups of cards, emitted events, and jobs.

-- The members of each `when card` wait.
CREATE TABLE awaited_cards (
    card INTEGER NOT NULL,
    wait INTEGER NOT NULL REFERENCES waits ON DELETE CASCADE,
    until_done INTEGER NOT NULL,
    PRIMARY KEY (card, wait)
) STRICT, WITHOUT ROWID;
CREATE INDEX awaited_cards_by_wait ON awaited_cards (wait);

-- Set for a `when event` wait.
ALTER TABLE waits ADD COLUMN event_name TEXT;
CREATE INDEX waits_by_event_name ON waits (event_name) WHERE event_name IS NOT NULL;

-- The past day's emits, for a wait that is armed too late to hear one.
CREATE TABLE emits (
    id INTEGER PRIMARY KEY,
    project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    name TEXT NOT NULL,
    person INTEGER NOT NULL,
    -- The card whose agent sent it.
    agent INTEGER,
    -- In milliseconds.
    at INTEGER NOT NULL,
    sender TEXT NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE INDEX emits_by_name ON emits (project, name);
CREATE INDEX emits_by_person ON emits (person, project);

-- Where the logs of jobs that have ended are.
CREATE TABLE ended_jobs (
    wait INTEGER PRIMARY KEY,
    card INTEGER NOT NULL REFERENCES cards ON DELETE CASCADE,
    -- In milliseconds.
    ended_at INTEGER NOT NULL,
    log TEXT NOT NULL,
    kept_bytes INTEGER NOT NULL
) STRICT;
CREATE INDEX ended_jobs_by_card ON ended_jobs (card);

CREATE INDEX cards_by_lead ON cards (lead) WHERE lead IS NOT NULL;

-- Lets a starting daemon find the monitors without reading every card watch and timer.
CREATE INDEX waits_that_are_monitors ON waits (id) WHERE kind = 'monitor';
