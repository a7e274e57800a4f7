"""The user's config.toml."""

import os
import re
lazy import tomllib

from .. import hosts
from ..model.errors import ConfigError
from ..model.paths import native, storable
from ..model.redact import Redactor
lazy from ..model.saved import Json
lazy from .scope import Scope

MIN_HISTORY = 256
PRICE_KEYS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")


class Config:
    def __init__(self, values: Json) -> None:
        _only(values, ("hosts", "exclude", "redact", "history_limit", "prices", "runtimes", "machine"), "")
        self.machine = _machine(values.get("machine"))
        # The hosts whose own history is read.
        self.hosts = _hosts(values.get("hosts", list(hosts.NAMES)))
        self.exclude = [_scope(path) for path in _strings(values.get("exclude", []), "exclude")]
        self.redactor = Redactor(tuple(map(_pattern, _strings(values.get("redact", []), "redact"))))
        self.history_limit: int = values.get("history_limit", MIN_HISTORY)
        if type(self.history_limit) is not int or not MIN_HISTORY <= self.history_limit < 2**62:
            raise ConfigError(f"history_limit must be a whole number, {MIN_HISTORY} or more")
        self.prices = {name: _price(name, price) for name, price in _tables(values, "prices").items()}
        self.runtimes = {name: _runtime(name, entry) for name, entry in _tables(values, "runtimes").items()}

    def excludes(
        self, project: str | None, repo: str | None, remote: str | None = None, machine: str | None = None
    ) -> bool:
        return any(scope.covers(project, repo, remote, machine) for scope in self.exclude)


def load_config(path: str) -> Config:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return Config(tomllib.loads(file.read()))
    except FileNotFoundError:
        return Config({})
    except UnicodeDecodeError:
        cause = "it is not saved as UTF-8"
    except OSError as error:
        cause = str(error.strerror)
    except ConfigError as error:
        cause = error.cause
    except ValueError as error:
        cause = str(error)
    raise ConfigError(f"config.toml cannot be used: {cause}", path)


def _only(table: Json, keys: tuple[str, ...], prefix: str) -> None:
    for key in table:
        if key not in keys:
            raise ConfigError(f"unknown key {prefix}{key}; the keys are {', '.join(keys)}")


def _strings(value: object, key: str) -> list[str]:
    if type(value) is not list or not all(type(item) is str and item and "\0" not in item for item in value):
        raise ConfigError(f"{key} must be a list of strings, none of them empty")
    return value


def _tables(values: Json, key: str) -> dict[str, Json]:
    tables = values.get(key, {})
    if type(tables) is not dict or not all(type(table) is dict for table in tables.values()):
        raise ConfigError(f'{key} must hold tables, as in [{key}."name"]')
    return tables


def _hosts(value: object) -> list[str]:
    for name in (names := _strings(value, "hosts")):
        if name not in hosts.NAMES:
            raise ConfigError(f"hosts names {name!r}, which is none of {', '.join(hosts.NAMES)}")
    return names


def _machine(name: object) -> str:
    if name is None:
        # socket.gethostname() says the same, but costs a hook milliseconds to import.
        return (
            storable(os.uname().nodename if hasattr(os, "uname") else os.environ.get("COMPUTERNAME", ""))
            or "unknown"
        )
    if type(name) is not str or not name.strip() or not name.isprintable():
        raise ConfigError('machine must be a name, as in machine = "laptop"')
    return name


def _scope(path: str) -> Scope:
    path = storable(os.path.expanduser(native(path)))
    if not os.path.isabs(path) or "*" in path:
        raise ConfigError("exclude must list folders, each absolute or under ~, without wildcards")
    return Scope(path)


def _pattern(pattern: str) -> re.Pattern[str]:
    if "\b" in pattern:
        raise ConfigError(r"""redact: TOML reads "\b" as a backspace; put the pattern in 'single quotes'""")
    try:
        return re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise ConfigError(f"redact has a pattern that is no regular expression: {error}") from None


def _price(model: str, price: Json) -> dict[str, float]:
    _only(price, PRICE_KEYS, f'prices."{model}".')
    for key in ("input", "output", *price):
        if type(price.get(key)) not in (int, float) or not 0 <= price[key] < 1e9:
            raise ConfigError(f'prices."{model}".{key} must be a number of dollars per million tokens')
    return price


def _runtime(name: str, runtime: Json) -> Json:
    _only(runtime, ("command", "env", "host"), f"runtimes.{name}.")
    if not _strings(runtime.get("command"), f"runtimes.{name}.command"):
        raise ConfigError(f"runtimes.{name}.command must name a program")
    env = runtime.get("env", {})
    if type(env) is not dict or not all(type(value) is str for value in env.values()):
        raise ConfigError(f"runtimes.{name}.env must be a table of strings")
    if type(runtime.get("host", "")) is not str:
        raise ConfigError(f"runtimes.{name}.host must be a string")
    return runtime
