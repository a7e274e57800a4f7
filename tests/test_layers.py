"""The rules of docs/development.md on who may know what."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

from turnfeed import hosts
from turnfeed.hosts.acp import KNOWN_AGENTS
from turnfeed.hosts.protocol import Host

ROOT = Path(__file__).parent.parent
LAYERS = [
    {"cli"},
    {"hooks", "install", "recorder"},
    {"feed"},
    {"runs"},
    {"receipts"},
    {"hosts"},
    {"model"},
]
FOLDERS = sorted(set().union(*LAYERS))
SQL = r"\b(SELECT\b.*\bFROM|INSERT\b.*\bINTO|UPDATE\b.*\bSET|DELETE FROM|PRAGMA|CREATE|WHERE|JOIN)\b"
# Released migrations are never edited. Prices and traces name the models' makers, as in "claude-opus".
MAY_NAME_HOSTS = {"receipts/schema.py"}
NAME_MODELS = {"runs/price_names.py", "runs/prices.py", "runs/otlp.py"}


def trees(*folders):
    for folder in folders:
        for path in (ROOT / folder).rglob("*.py"):
            yield path.relative_to(ROOT), ast.parse(path.read_text())


def imports(folder):
    """(file, dotted name) of every import, at any depth of the code."""
    for path, tree in trees(folder):
        package = ["turnfeed", *path.parts[:-1]]
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                level, module = getattr(node, "level", 0), getattr(node, "module", None)
                base = package[: len(package) - level + 1] if level else []
                for alias in node.names:
                    yield path, [*base, *(module.split(".") if module else []), *alias.name.split(".")]


def strings(*folders):
    """(file, text) of every string in the code, docstrings aside."""
    for path, tree in trees(*folders):
        docs = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in docs:
                yield path.as_posix(), node.value


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_imports_only_from_the_layers_below_it(folder):
    row = next(number for number, layer in enumerate(LAYERS) if folder in layer)
    allowed = {folder}.union(*LAYERS[row + 1 :])
    assert [
        (file, name) for file, name in imports(folder) if name[0] == "turnfeed" and name[1] not in allowed
    ] == []


def test_the_store_the_feed_and_the_reports_name_no_host():
    folders, names = ("receipts", "feed", "runs", "model"), {*hosts.NAMES, *KNOWN_AGENTS}
    named = re.compile(rf"\b({'|'.join(names)})\b", re.IGNORECASE)
    exempt = MAY_NAME_HOSTS | NAME_MODELS
    assert [
        (file, text) for file, text in strings(*folders) if named.search(text) and file not in exempt
    ] == []
    packages = [
        (file, name) for folder in folders for file, name in imports(folder) if name[1:2] == ["hosts"]
    ]
    assert [(file, name) for file, name in packages if names.intersection(name[2:3])] == []


def test_sql_is_written_only_in_receipts_and_runs():
    others = set(FOLDERS) - {"receipts", "runs"}
    assert [(file, text) for file, text in strings(*others) if re.search(SQL, text, re.DOTALL)] == []
    assert [
        file for folder in others for file, name in imports(folder) if name[0] in ("apsw", "sqlite3")
    ] == []


def test_sql_names_its_columns():
    unnamed = r"SELECT (\w+\.)?\*|, (\w+\.)?\* FROM|INTO [\w.]+\s+(VALUES|SELECT)"
    found = [(file, text) for file, text in strings("receipts", "runs") if re.search(unnamed, text)]
    assert [(file, text) for file, text in found if file not in MAY_NAME_HOSTS] == []


def test_parsers_do_no_io():
    doing_io = ("__init__", "live", "daemon", "files", "settings", "flush")
    io = {"io", "os", "pathlib", "shutil", "socket", "subprocess", "sys", "time"}

    def is_parser(path):
        in_a_host = len(path.parts) > 2 and path.stem not in doing_io
        return in_a_host or path.name == "parser.py"

    assert [(file, name) for file, name in imports("hosts") if is_parser(file) and name[0] in io] == []
    calls = [(path, node) for path, tree in trees("hosts") if is_parser(path) for node in ast.walk(tree)]
    assert [path for path, node in calls if getattr(getattr(node, "func", None), "id", "") == "open"] == []


def test_every_module_loads_first_and_every_lazy_import_resolves():
    """A wrong name or a cycle in a lazy import would else show only on the path that uses it."""
    script = """
import importlib, sys
for name in sys.argv[1:]:
    for loaded in [loaded for loaded in sys.modules if loaded.startswith("turnfeed")]:
        del sys.modules[loaded]
    module = importlib.import_module(name)
    for attribute in list(vars(module)):
        if sys.platform == "linux" or attribute not in ("INotify", "flags"):
            getattr(module, attribute)"""
    paths = [path.with_suffix("") for path, _ in trees(*FOLDERS) if path.stem != "__main__"]
    names = [".".join(["turnfeed", *path.parts]).removesuffix(".__init__") for path in paths]
    done = subprocess.run([sys.executable, "-c", script, *names], capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stderr) == (0, "")


def test_every_package_has_a_layer():
    assert sorted(path.parent.name for path in ROOT.glob("*/py.typed")) == FOLDERS


def test_every_host_is_a_folder_that_offers_the_whole_protocol():
    folders = {path.parent.name for path in ROOT.glob("hosts/*/__init__.py")} - {"acp"}
    assert folders == set(hosts.NAMES)
    for name in hosts.NAMES:
        host = hosts.host_named(name)
        assert host.name == name
        assert [attribute for attribute in Host.__annotations__ if not hasattr(host, attribute)] == []
        needed = ["database"] if host.has_database else ["identify", "lookout"]
        assert [method for method in needed if getattr(type(host), method) is getattr(Host, method)] == []


def test_an_unknown_host_falls_through_to_no_other():
    with pytest.raises(LookupError, match="no host is named"):
        hosts.host_named("acp")
