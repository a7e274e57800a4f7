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
)
