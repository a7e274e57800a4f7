"""Matches the several records of one tool call: the model's call, its item, its output, and later polls."""

from ...model.paths import is_within, joined
from ...model.saved import Saved
from ..fields import content_text, label, mapping
from ..git import Checkouts
from ..parser import Held
from . import tools
from .outcome import Outcome
lazy from ...model.saved import Json
lazy from .edits import patch_edits

_REMEMBERED = 64
# These tools ask after a command or a script that is still running, and name it by this argument.
_POLLS = {"write_stdin": "session_id", "wait": "cell_id"}
# The API runs these itself, so no output follows.
_SELF_CONTAINED = ("web_search_call", "image_generation_call")
CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call", *_SELF_CONTAINED)
OUTPUTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")


class Calls(Saved):
    SAVED = ("awaited", "running", "described", "count", "checkouts")

    def __init__(self, held: dict[str, Held]) -> None:
        self._held = held
        # The calls whose output is still to come: id -> the session that the call polls, if any.
        self.awaited: dict[str, str] = {}
        # Session -> [run id, call id] of the command that is still running in it.
        self.running: dict[str, list[str]] = {}
        # The names of the API's own calls whose item has come, and whose response item has not.
        self.described: list[str] = []
        self.count = 0
        self.checkouts = Checkouts()

    def begin_turn(self) -> None:
        for id in self.awaited:
            self._held.pop(f"script {id}", None)
        self.awaited, self.described, self.count = {}, [], 0

    def call(self, payload: Json, cwd: str, at: int | None, *, has_items: bool) -> list[Json]:
        """`has_items` says that the tools which a script calls leave items, so that it is no call itself."""
        steps = tools.call_steps(payload, cwd)
        call, id = steps[0], steps[0]["id"]
        call["started_at"] = at
        self.expect_checkout(call, label(mapping(call["input"]).get("workdir")), cwd)
        if payload.get("type") in _SELF_CONTAINED:
            return self._self_contained(call, payload)
        argument = _POLLS.get(call["name"])
        polled = mapping(call["input"]).get(argument) if argument else None
        self.awaited[id] = "" if polled is None else f"{argument} {label(str(polled))}"
        if len(self.awaited) > _REMEMBERED:
            del self.awaited[next(iter(self.awaited))]
        if call["kind"] == "edit" and not has_items:
            steps += patch_edits(call, cwd, at)
        if call["name"] != "exec" or type(call["input"]) is not str:
            return steps
        if has_items:
            self._held[f"script {id}"] = Held(call["input"], at)
            return tools.script_steps(payload)
        return tools.script_steps(payload) + steps

    def expect_checkout(self, call: Json, folder: str, cwd: str) -> None:
        if call.get("command") and is_within(joined(cwd, folder), cwd):
            self.checkouts.expect(call["id"], call["command"], cwd)

    def _self_contained(self, call: Json, payload: Json) -> list[Json]:
        if call["name"] in self.described:
            self.described.remove(call["name"])
            return []
        self.count += 1
        id = label(payload.get("id")) or f"{call['name']} {self.count}"
        return [call | {"id": id, "status": "failed" if payload.get("status") == "failed" else "completed"}]

    def item(self, step: Json, *, is_terse: bool) -> list[Json]:
        """An item says how a call ended, so the call's output is no longer awaited.

        One that `is_terse` says less of the call itself than the model's copy does.
        """
        id = step["id"]
        was_called = id in self.awaited or any(id == call for _, call in self.running.values())
        self.running = {session: call for session, call in self.running.items() if call[1] != id}
        if not step["started_at"]:
            del step["started_at"]  # That of the model's call stands.
        if is_terse and was_called:
            # The model's name for the tool, and its arguments, stand.
            step = {key: step[key] for key in step if key not in ("name", "input")}
        elif not was_called and step["name"] in ("web_search", "image_generation"):
            self.described = [*self.described[1 - _REMEMBERED :], step["name"]]
        self.awaited.pop(id, None)
        return [step]

    def output(self, payload: Json, run: str, at: int | None) -> list[tuple[str, Json]]:
        """The steps that an output updates, each with its run: a command can outlive its turn."""
        id = label(payload.get("call_id"))
        if id not in self.awaited:
            return []
        polled, script = self.awaited.pop(id), self._held.pop(f"script {id}", None)
        text = content_text(payload.get("output")) or content_text(
            mapping(payload.get("output")).get("content")
        )
        outcome = Outcome(text)
        step: Json = {"type": "tool", "id": id, "status": outcome.status, "output": text}
        ending = {"status": outcome.status, "completed_at": at}
        step |= ending if polled or not outcome.session else {}
        if script:
            # A script that throws has no item to say so.
            failure = tools.tool_step(id, "exec", script.text) | step
            return [(run, failure)] if text.startswith("Script failed") else []
        if outcome.session and polled:
            return [(run, step | {"status": "completed"})]
        if outcome.session:
            self.running[f"{'cell_id' if text.startswith('Script') else 'session_id'} {outcome.session}"] = [
                run,
                id,
            ]
            if len(self.running) > _REMEMBERED:
                del self.running[next(iter(self.running))]
        elif polled in self.running and (outcome.exit_code is not None or text.startswith("Script")):
            owner, command = self.running.pop(polled)
            return [
                (run, step),
                (owner, {"type": "tool", "id": command, "exit_code": outcome.exit_code} | ending),
            ]
        elif not polled and outcome.exit_code is not None:
            step["exit_code"] = outcome.exit_code
        return [(run, step)]
