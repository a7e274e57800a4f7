import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = [
    {"cli"},
    {"hooks", "install", "recorder"},
    {"feed"},
    {"runs"},
    {"receipts"},
    {"transcripts"},
    {"model"},
]
FOLDERS = sorted(set().union(*LAYERS))


def imports(folder):
    """(file, dotted name) of every import, at any depth of the code."""
    for path in (ROOT / folder).rglob("*.py"):
        package = ["turnfeed", *path.relative_to(ROOT).parts[:-1]]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                level, module = getattr(node, "level", 0), getattr(node, "module", None)
                base = package[: len(package) - level + 1] if level else []
                for alias in node.names:
                    yield path.name, [*base, *(module.split(".") if module else []), *alias.name.split(".")]


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_imports_only_from_the_layers_below_it(folder):
    row = next(number for number, layer in enumerate(LAYERS) if folder in layer)
    allowed = {folder}.union(*LAYERS[row + 1 :])
    assert [
        (file, name) for file, name in imports(folder) if name[0] == "turnfeed" and name[1] not in allowed
    ] == []


def test_parsers_do_no_io():
    io = {"io", "pathlib", "shutil", "socket", "sqlite3", "subprocess", "sys", "time"}
    assert [(file, name) for file, name in imports("transcripts") if name[0] in io] == []
    assert [path.name for path in (ROOT / "transcripts").glob("*.py") if " open(" in path.read_text()] == []


def test_every_package_has_a_layer():
    assert sorted(path.parent.name for path in ROOT.glob("*/py.typed")) == FOLDERS
