"""Plays OpenCode's part: writes a database as it does, from a sample's log of events or from a script."""

import itertools
import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import apsw

from turnfeed.model.clock import now

SAMPLES = Path(__file__).parent.parent / "samples" / "opencode"
SECRET = "made-up-credential-7f3a"


def default_path():
    return Path.home() / ".local" / "share" / "opencode" / "opencode.db"


def sample(name):
    connection = apsw.Connection(":memory:")
    connection.execute((SAMPLES / name / "opencode.sql").read_text(encoding="utf-8"))
    return closing(connection)


def expected(name):
    runs = json.loads((SAMPLES / name / "expected.json").read_text(encoding="utf-8"))["runs"]
    return [run | run.get("files_show", {}) for run in runs]


def install(name, path=None):
    """The sample as it was recorded, and as OpenCode leaves it when it exits."""
    path = path or default_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(apsw.Connection(str(path))) as connection:
        connection.pragma("journal_mode", "wal")
        connection.execute((SAMPLES / name / "opencode.sql").read_text(encoding="utf-8"))
    return path


def events(name):
    with sample(name) as connection:
        rows = connection.execute("SELECT aggregate_id, type, data FROM event ORDER BY rowid")
        return [(session, kind, json.loads(data)) for session, kind, data in rows]


class Writer:
    """Each event is one transaction, which also changes the tables. Without `logs` it is an older version."""

    def __init__(self, path=None, logs=True):
        self.path, self.logs = path or default_path(), logs
        self.path.parent.mkdir(parents=True, exist_ok=True)
        is_new = not self.path.exists()
        self.db = apsw.Connection(str(self.path))
        self.db.set_busy_timeout(5000)  # As OpenCode does.
        self.db.pragma("journal_mode", "wal")
        self.db.pragma("synchronous", "off")
        self._numbers = itertools.count(now() * 10**6)
        self._last_time = 0
        if is_new:
            with sample("acp") as source:
                for name, sql in source.execute("SELECT tbl_name, sql FROM sqlite_master WHERE sql NOT NULL"):
                    if logs or not name.startswith("event"):
                        self.db.execute(sql)
            self.db.execute("CREATE TABLE credential (token); INSERT INTO credential VALUES (?)", [SECRET])

    def close(self):
        self.db.close()

    def apply(self, session, kind, data, at=None):
        at = at or self.time()
        with self.db:
            if kind.startswith("session."):
                self._session(data["info"])
            elif kind == "message.updated.1":
                self._row("message", data["info"], data["info"]["time"]["created"], at, session_id=session)
            elif kind == "message.part.updated.1":
                self._row(
                    "part", data["part"], at, at, session_id=session, message_id=data["part"]["messageID"]
                )
            else:
                delete = "DELETE FROM message WHERE id = ?1; DELETE FROM part WHERE message_id = ?1"
                self.db.execute(delete, [data["messageID"]] * 2)
            if self.logs:
                seq = "SELECT coalesce(max(seq) + 1, 0) FROM event WHERE aggregate_id = ?2"
                values = (self.id("evt"), session, kind, json.dumps(data))
                self.db.execute(f"INSERT INTO event VALUES (?1, ?2, ({seq}), ?3, ?4)", values)

    def _session(self, info):
        self.db.execute(
            """INSERT INTO session
                (id, parent_id, directory, title, time_created, time_updated, project_id, slug, version)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, 'global', '', '1.19.6')
            ON CONFLICT DO UPDATE SET title = ?4, time_updated = ?6""",
            [
                *map(info.get, ("id", "parentID", "directory", "title")),
                *map(info["time"].get, ("created", "updated")),
            ],
        )

    def _row(self, table, thing, created_at, at, **owners):
        data = json.dumps({key: thing[key] for key in thing if key not in ("id", "sessionID", "messageID")})
        row = {"id": thing["id"], "time_created": created_at, "time_updated": at, "data": data, **owners}
        self.db.execute(
            f"""INSERT INTO {table} ({", ".join(row)}) VALUES ({", ".join(f":{name}" for name in row)})
            ON CONFLICT DO UPDATE SET time_updated = :time_updated, data = :data""",
            row,
        )

    def id(self, prefix):
        return f"{prefix}_{next(self._numbers):x}"

    def time(self):
        self._last_time = max(now(), self._last_time)
        return self._last_time

    def session(self, folder, parent=None):
        info = {"id": self.id("ses"), "parentID": parent, "directory": str(folder), "title": "A title"}
        info["time"] = {"created": self.time(), "updated": self.time()}
        self.apply(info["id"], "session.created.1", {"info": info})
        return Session(self, info["id"], str(folder))


class Session:
    def __init__(self, writer, id, folder):
        self.writer, self.id, self.folder = writer, id, folder
        self.prompt = None

    def update(self, info, **fields):
        info |= fields
        self.writer.apply(self.id, "message.updated.1", {"info": info})
        return info

    def _message(self, parts, **info):
        info = self.update({"id": self.writer.id("msg"), "time": {"created": self.writer.time()}, **info})
        for part in parts:
            part = {"type": "text", "text": part} if isinstance(part, str) else part
            part = part | {"id": self.writer.id("prt"), "messageID": info["id"]}
            self.writer.apply(self.id, "message.part.updated.1", {"part": part})
        return info

    def ask(self, *parts):
        self.prompt = self._message(parts, role="user")
        return self.prompt

    def begin_reply(self, *parts, **info):
        path = {"cwd": self.folder, "root": self.folder}
        fields = {"role": "assistant", "parentID": self.prompt["id"], "modelID": "gpt-4.1", "path": path}
        return self._message([{"type": "step-start"}, *parts], **fields | info)

    def complete(self, reply, finish="stop", **info):
        tokens = {"input": 100, "output": 10, "reasoning": 0, "cache": {"read": 0, "write": 0}}
        time = reply["time"] | {"completed": self.writer.time()}
        return self.update(reply, **{"finish": finish, "tokens": tokens, "time": time} | info)

    def reply(self, *parts, finish="stop", **info):
        return self.complete(self.begin_reply(*parts), finish, **info)

    def turn(self, prompt, answer):
        return [self.ask(prompt), self.reply(answer)]

    def remove(self, messages):
        for message in messages:
            self.writer.apply(self.id, "message.removed.1", {"messageID": message["id"]})


def tool(name="bash", call="call_0", status="completed", arguments=None, **state):
    state = {"status": status, "input": arguments or {"command": "true"}, **state}
    return {"type": "tool", "tool": name, "callID": call, "state": state}


def running_opencode(path, folder):
    """A process of that name which has the database open, until it is killed or its stdin is closed."""
    program = """if True:
        import apsw, sys
        open("/proc/self/comm", "w").write("opencode")
        connection = apsw.Connection(sys.argv[1])
        print(connection.execute("SELECT count(*) FROM session").get, flush=True)
        sys.stdin.read()"""
    command = [sys.executable, "-c", program, str(path)]
    process = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process
