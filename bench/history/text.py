"""Prose, code and tool output.

Python's own manual and source are the raw material: they are on every machine, and they compress and
index as real text does, which random letters and repeated strings do not.
"""

import re
import sysconfig
from collections import defaultdict
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics
from random import Random

FOREIGN = (
    "設定ファイルを読み込めません。",
    "テストが失敗する原因を調べてください。",
    "変更をコミットしました。",
    "请检查数据库连接。",
    "Проверьте журнал ошибок.",
    "Die Größe wurde geändert.",
    "Déjà vérifié → rien à signaler.",
    "Done ✅ 🎉",
)


@cache
def _source() -> str:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(file.read_text("utf-8", "replace") for file in files)


@cache
def _names() -> list[str]:
    return sorted(set(re.findall(r"\b[a-z]{2,12}_[a-z_]{2,16}\b", _source())))


@cache
def _successors() -> dict[str, list[str]]:
    words = re.findall(r"\b[a-z]{1,14}\b[,.]?", " ".join(topics.values()).lower())
    table = defaultdict(list)
    for word, successor in zip(words, words[1:] + words[:1], strict=True):
        table[word].append(successor)
    return table


def size(rng: Random, median: int) -> int:
    """Most things are small, and a few are twenty times the median."""
    return 1 + int(median * min(rng.lognormvariate(0, 1), 20))


def name(rng: Random) -> str:
    return rng.choice(_names())


def prose(rng: Random, median_words: int) -> str:
    table, word, words = _successors(), "the", ["The"]
    for _ in range(size(rng, median_words)):
        choices, luck = table[word], rng.random()
        opens = word[-1] == "."
        word = choices[int(rng.random() * len(choices))]
        if opens and luck < 0.1:
            words.append(rng.choice(FOREIGN))
        elif luck < 0.04:
            words.append(f"`{name(rng)}`")
        words.append(("\n\n" if luck > 0.7 else "") + word.capitalize() if opens else word)
    return " ".join(words).replace(" \n", "\n")


def code(rng: Random, median_characters: int) -> str:
    length = size(rng, median_characters)
    start = _source().index("\n", rng.randrange(len(_source()) - length - 1000)) + 1
    return _source()[start : start + length]


def shell(rng: Random, median_characters: int) -> tuple[str, str]:
    """A command, and what it printed."""
    word, luck = name(rng), rng.random()
    if luck < 0.3:
        lines = [
            f"tests/test_{word}.py::test_{name(rng)} \x1b[32m✓\x1b[0m {rng.random():.3f}s"
            for _ in range(size(rng, median_characters // 70))
        ]
        return f"pytest -v tests/test_{word}.py", "\n".join(lines)
    lines = code(rng, median_characters * 2 // 3).splitlines()
    if luck < 0.7:
        numbered = enumerate(lines, rng.randrange(900))
        return f"rg -n -C9 {word}", "\n".join(f"src/{word}.py:{number}:{line}" for number, line in numbered)
    return f"git show {rng.randbytes(4).hex()}", "\n+".join([prose(rng, 25), *lines])
