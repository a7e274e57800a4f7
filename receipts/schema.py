"""The database's tables. `user_version` counts the migrations applied; a released one is never edited."""

MIGRATIONS = (
    """
    CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
    INSERT INTO meta VALUES ('store', lower(hex(randomblob(8)))), ('markers', 0), ('prices', '');

    -- `family` is the thread that a sub-agent's thread serves. `length` and `tip_at` describe the
    -- thread's chain of receipts.
    CREATE TABLE threads (
        id INTEGER PRIMARY KEY, host TEXT NOT NULL, name TEXT NOT NULL, digest TEXT NOT NULL, family TEXT,
        project TEXT, repo TEXT, worktree TEXT,
        hooked INTEGER NOT NULL DEFAULT 0, hidden INTEGER NOT NULL DEFAULT 0,
        length INTEGER NOT NULL DEFAULT 0, tip_at INTEGER);
    CREATE UNIQUE INDEX threads_by_digest ON threads (digest, host);
    CREATE INDEX threads_by_project ON threads (project);

    -- The hosts' folders and files. `size` and `mtime` are as last read to the end, `thread` is null
    -- until the file says whose it is; a thread's files are read in order of `rank`.
    CREATE TABLE folders (path TEXT PRIMARY KEY, host TEXT NOT NULL, depth INTEGER NOT NULL, mtime INTEGER)
        WITHOUT ROWID;
    CREATE TABLE sources (
        id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, host TEXT NOT NULL, thread INTEGER,
        rank TEXT NOT NULL, size INTEGER, mtime INTEGER, due INTEGER,
        version INTEGER NOT NULL DEFAULT 0, skipped INTEGER NOT NULL DEFAULT 0);
    CREATE INDEX sources_by_thread ON sources (thread);
    CREATE INDEX sources_by_due ON sources (due) WHERE due IS NOT NULL;
    CREATE TABLE checkpoints (source INTEGER PRIMARY KEY, offset INTEGER NOT NULL, probe TEXT NOT NULL,
        state TEXT NOT NULL);

    -- What the markers say. `stops` also has the rows at which a parser presumed a turn to be over.
    CREATE TABLE stops (thread INTEGER, row TEXT, PRIMARY KEY (thread, row)) WITHOUT ROWID;
    CREATE TABLE forgotten_runs (digest TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE forgotten_spans (project TEXT, thread TEXT, before INTEGER NOT NULL);

    -- `writer` is the thread whose file the run is read from.
    -- A forgotten run keeps only this row and its receipt, with the status 'forgotten'.
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, thread INTEGER NOT NULL, writer INTEGER NOT NULL,
        status TEXT NOT NULL, audience INTEGER NOT NULL, trigger TEXT, stop_reason TEXT, branch TEXT,
        started_at INTEGER, completed_at INTEGER, at INTEGER NOT NULL,
        alias TEXT, spawner TEXT, root TEXT, rank TEXT, ordinal INTEGER, fingerprint INTEGER,
        metered INTEGER NOT NULL, launch TEXT);
    CREATE INDEX runs_by_thread ON runs (thread, at);
    CREATE INDEX runs_by_time ON runs (at);
    CREATE INDEX runs_by_alias ON runs (alias);
    CREATE INDEX runs_by_spawner ON runs (spawner) WHERE spawner IS NOT NULL;
    CREATE INDEX runs_by_launch ON runs (launch, started_at) WHERE launch IS NOT NULL;
    CREATE TABLE texts (run INTEGER PRIMARY KEY, error TEXT, user TEXT NOT NULL, assistant TEXT NOT NULL);
    -- A run's events, as zstd-compressed JSON lists in the order stored.
    CREATE TABLE chunks (id INTEGER PRIMARY KEY, run INTEGER NOT NULL, events BLOB NOT NULL);
    CREATE INDEX chunks_by_run ON chunks (run);
    CREATE TABLE requests (
        key INTEGER PRIMARY KEY, run INTEGER NOT NULL, model TEXT NOT NULL, tier TEXT NOT NULL,
        at INTEGER NOT NULL, input INTEGER, cache_read INTEGER, cache_write INTEGER, cache_write_1h INTEGER,
        output INTEGER, reasoning INTEGER);
    CREATE INDEX requests_by_run ON requests (run);
    -- What a run can be found by: the files it edited ('edit'), the ids of its MCP calls ('call').
    CREATE TABLE tags (run INTEGER, kind TEXT, value TEXT, PRIMARY KEY (run, kind, value)) WITHOUT ROWID;
    CREATE INDEX tags_by_value ON tags (kind, value);
    -- The records that the MCP proxy saw returned, often before their run is stored. `call` is the id of
    -- the tool call, and `launch` that of the agent's launch. Either may be null.
    CREATE TABLE reads (id INTEGER PRIMARY KEY, record TEXT NOT NULL, call TEXT, launch TEXT,
        project TEXT NOT NULL, at INTEGER NOT NULL);
    CREATE INDEX reads_by_record ON reads (record);
    CREATE INDEX reads_by_call ON reads (call) WHERE call IS NOT NULL;
    CREATE INDEX reads_by_launch ON reads (launch, at) WHERE launch IS NOT NULL;

    -- A thread's chain. Links below a project's floor, and forgotten ones (with null digests), stay to
    -- verify cursors, but are not served.
    CREATE TABLE receipts (
        thread INTEGER, position INTEGER, run INTEGER NOT NULL, project INTEGER NOT NULL,
        seq INTEGER NOT NULL, at INTEGER NOT NULL, chain TEXT NOT NULL,
        user_sha256 TEXT, assistant_sha256 TEXT, PRIMARY KEY (thread, position)) WITHOUT ROWID;
    -- Completed turns in line for a receipt. They stay here for as long as their thread is not bound.
    CREATE TABLE unpublished (id INTEGER PRIMARY KEY, thread INTEGER NOT NULL, run INTEGER NOT NULL,
        user_sha256 TEXT, assistant_sha256 TEXT);
    CREATE INDEX unpublished_by_thread ON unpublished (thread);
    CREATE INDEX receipts_by_time ON receipts (project, at, seq);
    CREATE TABLE projects (id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, seq INTEGER NOT NULL DEFAULT 0,
        floor_at INTEGER NOT NULL DEFAULT 0, floor_seq INTEGER NOT NULL DEFAULT 0);

    -- What follow delivers. `old_at` is the run's time if it was found as history rather than seen to
    -- end; `pruned` is the place, in the markers, of the prune that erased it.
    CREATE TABLE events (seq INTEGER PRIMARY KEY, run INTEGER NOT NULL, kind TEXT NOT NULL,
        stored_at INTEGER NOT NULL, old_at INTEGER, pruned INTEGER);

    -- Derived by reports, never by hooks, for the runs in the two queues.
    CREATE TABLE unpriced (run INTEGER PRIMARY KEY);
    CREATE TABLE costs (
        run INTEGER, model TEXT, quarter INTEGER, priced INTEGER, input INTEGER, cache_read INTEGER,
        cache_write INTEGER, output INTEGER, reasoning INTEGER, usd REAL,
        PRIMARY KEY (run, model, quarter, priced)) WITHOUT ROWID;
    CREATE TABLE unindexed (run INTEGER PRIMARY KEY);
    CREATE VIRTUAL TABLE search USING fts5 (
        user, assistant, content = '', columnsize = 0, tokenize = 'unicode61 remove_diacritics 2');
    """,
    """
    -- A bound thread is on the wire. `exited_at` is when its host last said that it was leaving.
    ALTER TABLE threads RENAME COLUMN hooked TO bound;
    ALTER TABLE threads ADD COLUMN remote TEXT;
    ALTER TABLE threads ADD COLUMN exited_at INTEGER;
    UPDATE threads SET bound = 1 WHERE host = 'codex';
    CREATE INDEX threads_by_family ON threads (family) WHERE family IS NOT NULL;

    -- A follower of format 1 does not look at the version again, but reads `folders` at each wake. Every
    -- column fails, since it would take any path that it was given for a folder to watch.
    ALTER TABLE folders RENAME TO listings;
    UPDATE listings SET mtime = NULL;
    CREATE VIEW folders (path, host) AS SELECT refusal, refusal FROM (
        SELECT json_extract('{}', 'a newer turnfeed has upgraded this store, so restart this program') refusal
    );

    -- The columns are those of `Source`, in sources.py.
    ALTER TABLE sources RENAME COLUMN rank TO part;
    ALTER TABLE sources RENAME COLUMN version TO commits;
    ALTER TABLE sources ADD COLUMN is_copy INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE sources ADD COLUMN hooked INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE sources ADD COLUMN revision INTEGER;
    ALTER TABLE sources ADD COLUMN problem TEXT;
    ALTER TABLE sources ADD COLUMN host_version TEXT NOT NULL DEFAULT '';
    ALTER TABLE sources ADD COLUMN exited INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE sources ADD COLUMN latest_folder TEXT;
    ALTER TABLE sources ADD COLUMN peeked INTEGER;
    DROP INDEX sources_by_thread;
    CREATE INDEX sources_by_thread ON sources (thread, part);
    UPDATE sources SET revision = 1 WHERE thread IS NOT NULL;
    UPDATE sources SET size = NULL, skipped = 0 WHERE thread IS NULL AND size >= 0;
    UPDATE sources SET due = 0
        WHERE id IN (SELECT source FROM checkpoints WHERE state NOT LIKE '{"open":{}%');

    -- A checkpoint's state is its parser's own, and holds no text. That is in `held`, and for the prompts
    -- and answers of turns that may go on, in `open_texts`.
    ALTER TABLE checkpoints ADD COLUMN revision INTEGER NOT NULL DEFAULT 1;
    CREATE TABLE held (source INTEGER, key TEXT, at INTEGER NOT NULL, text TEXT NOT NULL,
        PRIMARY KEY (source, key));
    CREATE TABLE open_texts (source INTEGER, digest TEXT, is_answer INTEGER, position INTEGER,
        text TEXT NOT NULL, PRIMARY KEY (source, digest, is_answer, position));
    ALTER TABLE stops ADD COLUMN part TEXT NOT NULL DEFAULT '';
    CREATE INDEX stops_by_part ON stops (thread, part);
    -- While a rewritten file is read again: its runs that have not come by yet.
    CREATE TABLE unseen (source INTEGER, run INTEGER, displaced INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (source, run)) WITHOUT ROWID;

    -- The columns are those of `StoredRun`, in stored_runs.py.
    CREATE TABLE runs_2 (
        id INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, thread INTEGER NOT NULL, source INTEGER,
        status TEXT NOT NULL, guessed INTEGER NOT NULL DEFAULT 0, announced TEXT, audience INTEGER NOT NULL,
        trigger TEXT, stop_reason TEXT, branch TEXT,
        started_at INTEGER, completed_at INTEGER, active_at INTEGER NOT NULL, at INTEGER NOT NULL,
        alias TEXT, parent INTEGER, root INTEGER, ordinal INTEGER, fingerprint INTEGER,
        metered INTEGER NOT NULL, launch TEXT, revision INTEGER NOT NULL, redaction INTEGER NOT NULL);
    INSERT INTO runs_2 (id, digest, thread, source, status, audience, trigger, stop_reason, branch,
    started_at,
        completed_at, active_at, at, alias, parent, root, ordinal, fingerprint, metered, launch, revision,
        redaction)
    SELECT id, digest, thread,
        CASE WHEN audience != 1 OR launch IS NULL OR ordinal IS NOT NULL
            THEN (SELECT min(s.id) FROM sources s WHERE s.thread = r.writer AND s.part = r.rank) END,
        status, audience, trigger, stop_reason, branch, started_at, completed_at, at, at, alias,
        (SELECT min(id) FROM runs WHERE alias = r.spawner),
        (SELECT min(id) FROM runs WHERE alias = r.root),
        ordinal, fingerprint, metered, launch, 1, 1 FROM runs r;
    -- Sub-agents' runs whose parent is not stored yet. It has this alias, or else was running in this thread,
    -- or else in the same project.
    CREATE TABLE unlinked (run INTEGER PRIMARY KEY, alias TEXT, thread INTEGER);
    CREATE INDEX unlinked_by_alias ON unlinked (alias, thread);
    INSERT INTO unlinked (run, alias) SELECT id, spawner FROM runs r
        WHERE spawner != '' AND NOT EXISTS (SELECT 1 FROM runs WHERE alias = r.spawner);
    DROP TABLE runs;
    ALTER TABLE runs_2 RENAME TO runs;
    CREATE INDEX runs_by_thread ON runs (thread, at);
    CREATE INDEX turns_by_start ON runs (thread, started_at) WHERE trigger != 'subagent';
    CREATE INDEX runs_by_source ON runs (source);
    CREATE INDEX runs_by_time ON runs (at);
    CREATE INDEX runs_by_alias ON runs (alias);
    CREATE INDEX runs_by_parent ON runs (parent) WHERE parent IS NOT NULL;
    CREATE INDEX runs_by_launch ON runs (launch, started_at) WHERE launch IS NOT NULL;
    CREATE INDEX open_runs ON runs (source) WHERE status = 'open';
    CREATE INDEX receipts_by_run ON receipts (run);
    CREATE INDEX unpublished_by_run ON unpublished (run);

    -- The process of the recorder that made a launch.
    CREATE TABLE launches (id TEXT PRIMARY KEY, domain TEXT NOT NULL, pid INTEGER NOT NULL,
        tick TEXT NOT NULL, seen_at INTEGER NOT NULL) WITHOUT ROWID;
    -- With `before`, a pruned run comes back if it shows life from that time on.
    ALTER TABLE forgotten_runs ADD COLUMN before INTEGER;
    -- When the run ended: 0 for what is history to every follower, null for news to all.
    ALTER TABLE events RENAME COLUMN old_at TO ended_at;

    DROP TABLE search;
    CREATE VIRTUAL TABLE search USING fts5 (
        user, assistant, work, content = '', contentless_delete = 1,
        tokenize = 'unicode61 remove_diacritics 2');
    INSERT OR IGNORE INTO unindexed (run) SELECT run FROM texts;

    ALTER TABLE threads ADD COLUMN title TEXT;
    -- An imported run has the name of the machine that it ran on. A thread has it if its folders are another
    -- machine's, and so must not be looked for on this one's disk.
    ALTER TABLE runs ADD COLUMN machine TEXT;
    ALTER TABLE threads ADD COLUMN machine TEXT;
    -- `imported` is that of `StoredRun`, and `usd` what an imported request cost at its source.
    ALTER TABLE runs ADD COLUMN imported TEXT;
    ALTER TABLE requests ADD COLUMN usd REAL;
    -- Whether only the ACP recorder was told of the request, so that no file will give it again.
    ALTER TABLE requests ADD COLUMN recorded INTEGER NOT NULL DEFAULT 0;

    -- When `status` last saw a thread live, and in which process.
    CREATE TABLE sightings (thread INTEGER PRIMARY KEY, pid INTEGER, seen_at INTEGER NOT NULL);
    -- What the ACP recorder knows of its agent's threads. The columns are those of `Recorded`, in live.py.
    CREATE TABLE recorded (thread INTEGER PRIMARY KEY, launch TEXT NOT NULL, state TEXT NOT NULL,
        waiting_for TEXT, since INTEGER NOT NULL, pane TEXT, run TEXT, call BLOB);
    -- The tariffs that `status` needed lately, so that it need not load the prices for each new request.
    CREATE TABLE tariffs (edition TEXT, model TEXT, tier TEXT, quarter INTEGER, tariff TEXT NOT NULL,
        PRIMARY KEY (edition, model, tier, quarter)) WITHOUT ROWID;

    -- `revisions` are those of the parsers and the redactor when the last upgrade was done. `surveyed_at` is
    -- about when all of the hosts' folders were last read to their ends.
    INSERT INTO meta (key, value) VALUES ('revisions', ''), ('surveyed_at', 0);
    -- What a host's sources say ended before its `news_from` is history. Format 1 read these two.
    INSERT INTO meta (key, value) VALUES ('news_from:claude', 0), ('news_from:codex', 0);

    -- The hosts' databases, each of whose threads is a source. The bookmark tells which rows are new.
    CREATE TABLE databases (path TEXT PRIMARY KEY, host TEXT NOT NULL, bookmark TEXT NOT NULL) WITHOUT ROWID;
    """,
)
