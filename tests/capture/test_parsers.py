"""The parsers by themselves: records in, drafts out, and a saved state between any two records."""

import json
from pathlib import Path

import pytest

from tests.capture.test_cases import CASES
from tests.capture.test_samples import CLAUDE, CODEX, SAMPLES
from tests.hosts import Claude, Codex
from turnfeed import hosts
from turnfeed.hosts.codex.outcome import Outcome
from turnfeed.hosts.protocol import GONE
from turnfeed.model.draft import PARTLY_METERED, Addendum, Draft
from turnfeed.model.saved import Saved

SAVED_FORMS = Path(__file__).with_name("saved_forms.json")
FILES = [path for folder in CLAUDE + CODEX + CASES for path in sorted(folder.glob("*/**/*.jsonl"))]


class Told:
    """All that a parser has said of one run."""

    def __init__(self):
        self.inputs, self.answer, self.steps, self.requests = [], [], {}, {}

    def take(self, draft):
        for step in draft.steps:
            self.steps.setdefault((step["type"], step["id"]), {}).update(step)
        self.requests |= {request.key: vars(request) | {"at": None} for request in draft.requests}
        draft.steps, draft.requests = [], []
        if not isinstance(draft, Addendum):
            self.status, self.trigger, self.fingerprint = draft.status, draft.trigger, draft.fingerprint
            self.started_at, self.completed_at, self.metered = (
                draft.started_at,
                draft.completed_at,
                draft.metered,
            )
            for kept, pieces in ((self.inputs, draft.prompt), (self.answer, draft.answer)):
                kept[pieces.stored :] = pieces.new
                pieces.stored, pieces.new = len(kept), []

    @property
    def outline(self):
        return self.status, self.trigger, "\n\n".join(self.inputs).strip(), "".join(self.answer)

    @property
    def calls(self):
        return [(step["name"], step.get("status")) for step in self.steps.values() if "name" in step]


def parse(path, *, saving=False, states=None):
    """With `saving`, a new parser takes over after every record."""
    host = hosts.host_named("codex" if path.name.startswith("rollout-") else "claude")
    identity, told = host.identify(str(path)), {}
    parser = host.parser(identity.thread, identity.part)

    def drain():
        for change in parser.drain():
            if isinstance(change, Draft):
                told.setdefault(change.id, Told()).take(change)

    for line in path.read_text().splitlines():
        parser.feed(json.loads(line))
        if saving:
            drain()
            state, held = json.dumps(parser.save()), parser.held
            parser = host.parser(identity.thread, identity.part)
            parser.load(json.loads(state))
            parser.held.update(held)
            states.append(state)
    parser.reach_end()
    parser.conclude(GONE, True, 0, 0)
    drain()
    return sorted(told.values(), key=lambda each: (each.started_at or 0, each.inputs))


@pytest.mark.parametrize(
    "path", FILES, ids=lambda path: f"{path.relative_to(SAMPLES).parts[1]}-{path.stem[-4:]}"
)
def test_a_saved_state_loses_nothing_and_holds_no_text(path):
    states, whole = [], parse(path)
    assert [vars(told) for told in parse(path, saving=True, states=states)] == [vars(told) for told in whole]
    said = {text for told in whole for text in told.inputs + told.answer if len(text) > 8}
    assert [text for text in said if any(json.dumps(text)[1:-1] in state for state in states)] == []


def test_a_saved_state_does_not_grow_with_the_thread(project):
    sizes = []
    for turns in (300, 600):
        claude, codex = Claude(project), Codex(project, legacy=True)
        for thread in (claude, codex):
            for number in range(turns):
                thread.turn(str(number), "ok")
            host = hosts.host_named(type(thread).__name__.lower())
            parser = host.parser(thread.id, "")
            for line in thread.path.read_text().splitlines():
                parser.feed(json.loads(line))
            sizes.append(len(json.dumps(parser.save())))
    assert sizes[2:] == pytest.approx(sizes[:2], abs=10)


def outlines(thread):
    return [told.outline for told in parse(thread.path)]


def queue(claude, operation, content=None):
    claude.append(
        {"type": "queue-operation", "operation": operation} | ({"content": content} if content else {})
    )


@pytest.mark.parametrize(
    ("fields", "text", "trigger"),
    [
        ({"isMeta": True, "turnOrigin": "scheduled"}, "Check the build", "scheduled"),
        ({"isMeta": True, "turnOrigin": "auto_continuation"}, "Go on", "continuation"),
        ({"isMeta": True, "origin": {"kind": "peer"}}, "Are you done?", "peer"),
        ({"isMeta": True}, "Check the build", "scheduled"),
        ({}, '<teammate-message teammate_id="a">Hi</teammate-message>', "peer"),
    ],
)
def test_a_turn_that_no_person_started_has_its_text_and_its_trigger(fields, text, trigger, project):
    claude = Claude(project)
    claude.turn("one", "1")
    queue(claude, "enqueue", text)
    queue(claude, "dequeue")
    claude.ask(text, **fields)
    claude.answer("2")
    assert claude.stop().stderr == ""
    assert outlines(claude)[1:] == [("completed", trigger, text, "2")]


@pytest.mark.parametrize(
    ("content", "typed"),
    [
        ('see \n\n<pasted_content id="5a68">\na\nb\n</pasted_content id="5a68">\n\n ok', "see \na\nb\n ok"),
        ('<pasted_content id="00ff">\nonly\n</pasted_content id="00ff">', "only"),
        ("<uploaded_files>\n<file>a.png</file>\n</uploaded_files>\n\nWhat is it?", "What is it?"),
        ("What does <system-reminder> mean?", "What does <system-reminder> mean?"),
    ],
)
def test_claudes_wrappers_are_not_the_persons_words(content, typed, project):
    claude = Claude(project)
    claude.turn(content, "1")
    assert outlines(claude) == [("completed", "user", typed, "1")]


def test_only_what_a_person_typed_joins_a_turn_from_the_queue(project):
    claude = Claude(project, version="2.1.39")
    claude.ask("one")
    for content in ('{"task_id":"a1"}', "<task-notification>x</task-notification>", "/model", "and this"):
        queue(claude, "enqueue", content)
    queue(claude, "enqueue", "taken back")
    for operation in ("remove",) * 4 + ("popAll", "remove"):
        queue(claude, operation)
    claude.answer("1")
    assert outlines(claude) == [("completed", "user", "one\n\nand this", "1")]


def test_the_words_of_a_refusal_count_once_and_without_the_hosts_own(project):
    claude = Claude(project)
    claude.ask("one")
    refusal = (
        "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"
    )
    for words in ("Not that", "Not that\n\nNote: The user's next message may contain a correction."):
        claude.user(
            [{"type": "tool_result", "tool_use_id": "a", "is_error": True, "content": refusal + words}]
        )
    claude.tool("Bash", {}, refusal + "only the output of a command")
    claude.answer("1")
    assert outlines(claude) == [("completed", "user", "one\n\nNot that", "1")]


def test_an_answer_that_the_token_limit_cut_off_is_whole(project):
    claude = Claude(project)
    claude.ask("one")
    claude.reply([{"type": "text", "text": "The first ha"}], "max_tokens")
    claude.user("Output token limit hit. Resume directly.", isMeta=True)
    claude.answer("lf and the second.")
    assert outlines(claude) == [("completed", "user", "one", "The first half and the second.")]


@pytest.mark.parametrize(("fails", "answer"), [(False, "The answer."), (True, "Done.")])
def test_under_brief_the_answer_is_the_message_that_was_sent(fails, answer, project):
    claude = Claude(project)
    claude.ask("one")
    claude.reply(
        [{"type": "tool_use", "id": "a", "name": "SendUserMessage", "input": {"message": "The answer."}}],
        "tool_use",
    )
    claude.user([{"type": "tool_result", "tool_use_id": "a", "content": "", "is_error": fails}])
    claude.answer("Done.")
    assert outlines(claude) == [("completed", "user", "one", answer)]


def test_a_prompt_that_was_taken_back_before_any_reply_is_not_left_open(project):
    claude = Claude(project)
    claude.turn("one", "1")
    claude.tip = claude.ask("tow")["parentUuid"]
    claude.turn("two", "2")
    assert [status for status, *_ in outlines(claude)] == ["completed", "interrupted", "completed"]


@pytest.mark.parametrize(
    ("tokens", "stop_reason", "partial"), [(1, None, True), (9, None, True), (90, "end_turn", False)]
)
def test_usage_that_the_file_understates_is_partial(tokens, stop_reason, partial, project):
    claude = Claude(project)
    claude.ask("one")
    claude.reply(
        [{"type": "text", "text": "word " * 80}], stop_reason, {"input_tokens": 9, "output_tokens": tokens}
    )
    assert (parse(claude.path)[0].metered == PARTLY_METERED) == partial


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize(
    ("sent", "typed"),
    [
        (
            "# Context from my IDE setup:\n\n## Open tabs:\n- a\n\n## My request for Codex:\nFix it\n",
            "Fix it",
        ),
        ("\n# Diff comments:\n\n## Comment 1\nx\n\n## My request for Codex:\nFix it", "Fix it"),
        ("Why does it print\n## My request for Codex:\n?", "Why does it print\n## My request for Codex:\n?"),
    ],
)
def test_codexs_clients_context_is_not_the_persons_words(legacy, sent, typed, project):
    codex = Codex(project, legacy=legacy)
    codex.turn(sent, "1")
    assert outlines(codex) == [("completed", "user", typed, "1")]


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ("Exit code: 0\nWall time: 1 seconds\nOutput:\nerror: it failed: Exit code: 1", "completed"),
        ("Exit code: -1\r\nWall time: 1 seconds\nOutput:\n", "failed"),
        ("Command: echo " + "x" * 900 + "\nChunk ID: a\nProcess exited with code 2\nOutput:\n", "failed"),
        (json.dumps({"output": "x" * 900, "metadata": {"exit_code": 1, "duration_seconds": 0}}), "failed"),
        ("Chunk ID: a\nProcess running with session ID 7\nOutput:\n", "in_progress"),
        ("Script completed\nOutput:\nScript failed", "completed"),
        ("Wall time: 6.4 seconds\naborted by user", "failed"),
        ("failed to parse function arguments: x", "failed"),
        ("collab spawn failed: limit reached", "failed"),
        ("exec command rejected by user", "failed"),
        ("Plan updated", "completed"),
        ('{"agent_id": "a", "status": "failed"}', "completed"),
    ],
)
def test_how_a_codex_call_ended(output, status):
    assert Outcome(output).status == status


def test_every_call_of_code_mode_is_a_tool_call(project):
    codex = Codex(project)
    codex.ask("one")
    for number, item in enumerate(
        [
            {"type": "ImageView", "path": "file:///a.png"},
            {"type": "DynamicToolCall", "tool": "lookup", "arguments": {}, "success": False},
            {"type": "ImageGeneration", "result": "QUJD", "status": "completed"},
            {"type": "CollabAgentToolCall", "tool": "spawn_agent", "status": "completed"},
            {"type": "Extension", "kind": "web.search", "query": "tides"},
        ]
    ):
        codex.event("item_completed", item={"id": f"exec-{number}", **item})
    for id, output in (("a", "Script completed\nOutput:\n"), ("b", "Script failed\nOutput:\n")):
        codex.line(
            "response_item", {"type": "custom_tool_call", "name": "exec", "call_id": id, "input": "x()"}
        )
        codex.line("response_item", {"type": "custom_tool_call_output", "call_id": id, "output": output})
    assert parse(codex.path)[0].calls == [
        ("view_image", "completed"),
        ("lookup", "failed"),
        ("image_generation", "completed"),
        ("spawn_agent", "completed"),
        ("web_search", "completed"),
        ("exec", "failed"),
    ]


def test_a_forked_sub_agents_copy_of_its_parents_turns_is_passed_over(project):
    parent = "019b78ff-0001-7000-8000-000000000000"
    child = Codex(project, "019b7900-0000-7000-8000-000000000000", legacy=True, source={"subagent": "review"})
    child.line("session_meta", {"id": parent})
    for turn_id, text, total in ((parent.replace("0001", "0002"), "copied", 50), (child.id, "own", 60)):
        child.turn_id = turn_id
        child.event("task_started")
        child.event("agent_message", message=text)
        usage = {"input_tokens": 7, "output_tokens": 3}
        child.event(
            "token_count", info={"total_token_usage": {"total_tokens": total}, "last_token_usage": usage}
        )
    [told] = parse(child.path)
    assert (told.outline, len(told.requests)) == (("completed", "subagent", "", "own"), 1)


def form(saved):
    inner = {name: getattr(saved, name) for name in saved.SAVED}
    return {name: form(value) if isinstance(value, Saved) else None for name, value in inner.items()}


@pytest.mark.parametrize("name", hosts.NAMES)
def test_the_saved_form_changes_only_with_the_revision(name):
    """Users have checkpoints in these forms. Add the new revision's, and teach `load_older` the last one."""
    host = hosts.host_named(name)
    parser = host.parser("thread", "")
    pinned = json.loads(SAVED_FORMS.read_text())[f"{name} {host.revision}"]
    assert {"parser": form(parser), "turn": form(parser.TURN())} == pinned
