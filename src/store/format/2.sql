-- Every kind of wait gets one form of record. `upgrade_to_2.rs` then rewrites the bodies.

CREATE TABLE new_waits (
    id INTEGER PRIMARY KEY,
    card INTEGER NOT NULL REFERENCES cards ON DELETE CASCADE,
    kind TEXT NOT NULL,
    -- Set for a card watch.
    watched_card INTEGER,
    -- Set for a timer that follows the wall clock: its next time, in milliseconds.
    clock_time INTEGER,
    -- Set for a source: with the kind and the card's owner, it names the watcher.
    watcher_group TEXT,
    body TEXT NOT NULL
) STRICT;

INSERT INTO new_waits
SELECT id, card, iif(kind = 'watch', 'card', kind),
    iif(kind = 'watch', CAST(target AS INTEGER)), NULL, iif(kind = 'actions', CAST(target AS TEXT)), body
FROM waits WHERE card IN (SELECT id FROM cards);

-- Apart from its wait, since it is large and is seldom read.
CREATE TABLE source_progress (
    wait INTEGER PRIMARY KEY REFERENCES new_waits ON DELETE CASCADE,
    body TEXT NOT NULL
) STRICT;

INSERT INTO source_progress
SELECT wait, CASE WHEN json_valid(body) THEN json_set(body, '$.changedAt', changed_at) ELSE body END
FROM actions_progress WHERE wait IN (SELECT id FROM new_waits);

DROP TABLE actions_progress;
DROP TABLE waits;
ALTER TABLE new_waits RENAME TO waits;

CREATE INDEX waits_by_card ON waits (card);
CREATE INDEX waits_by_watched_card ON waits (watched_card) WHERE watched_card IS NOT NULL;
CREATE INDEX waits_by_clock_time ON waits (clock_time) WHERE clock_time IS NOT NULL;
CREATE INDEX waits_with_watchers ON waits (id) WHERE watcher_group IS NOT NULL;
CREATE INDEX events_by_wait ON events (wait);
