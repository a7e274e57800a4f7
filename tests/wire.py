"""Calls the wire's commands, and checks all that they print against the package's schemas."""

import hashlib
import json
from functools import cache
from importlib.resources import files

from jsonschema import Draft202012Validator

from tests.commands import turnfeed


@cache
def schema(name):
    return Draft202012Validator(json.loads((files("turnfeed.feed") / f"schemas/{name}.json").read_text()))


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def checked(name, output):
    assert output.count("\n") == 1
    assert len(output.encode()) < 512 * 1024
    value = json.loads(output)
    schema(name).validate(value)
    return value


def read(project, after=None, through=None, token=None, limit=None, env=None):
    options = {"--after-cursor": after, "--through-cursor": through, "--page-token": token, "--limit": limit}
    given = [part for name, value in options.items() if value is not None for part in (name, value)]
    done = turnfeed("observer-read", "--project", project, *given, "--json", env=env)
    page = checked("observer-read", done.stdout)
    assert (done.stderr, page["afterCursor"]) == ("", after)
    for turn in page["turns"]:
        if not turn["truncated"]:
            assert turn["user_sha256"] == sha256(turn["user"])
            assert turn["assistant_sha256"] == sha256(turn["assistant"])
    return page


def wait(project, after, env=None):
    arguments = ("--project", project, "--after-cursor", after, "--timeout-seconds", 1, "--json")
    return checked("observer-wait", turnfeed("observer-wait", *arguments, env=env).stdout)


def failure(*arguments, env=None):
    done = turnfeed(*arguments, env=env, status=1)
    assert done.stdout == ""
    return checked("observer-error", done.stderr)


def cursor(project):
    return read(project)["throughCursor"]


def pairs(page):
    return [(turn["user"], turn["assistant"]) for turn in page["turns"]]


def served(project):
    """The pairs of the project's current parent."""
    return pairs(read(project, limit=100))
