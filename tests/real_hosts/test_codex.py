import pytest

from tests.commands import turnfeed
from tests.install.files import append_stop_hook, doctor
from tests.real_hosts.hosts import BLOCK_ONCE
from tests.real_hosts.observer import pairs, read, wakes
from tests.real_hosts.scripted_model import Reply
from turnfeed.model.text import digest

pytestmark = pytest.mark.real_host


class Thread:
    """A conversation in `codex app-server`, as an editor or the terminal holds it."""

    def __init__(self, server, model, project):
        self.server = server
        self.model = model
        self.id = server.request("thread/start", cwd=str(project))["thread"]["id"]

    def ask(self, prompt):
        """Complete a turn whose answer is the prompt in capitals. Returns the turn's id."""
        self.model.script(prompt.upper())
        started = self.server.request(
            "turn/start", threadId=self.id, input=[{"type": "text", "text": prompt}]
        )
        self.server.receive(lambda message: message.get("method") == "turn/completed")
        return started["turn"]["id"]

    def revert(self, turn):
        self.server.request("thread/revert", threadId=self.id, beforeTurnId=turn)


def turns(*prompts):
    return [(prompt, prompt.upper()) for prompt in prompts]


@pytest.fixture
def trusted(codex):
    turnfeed("install")
    codex.trust_hooks()
    return codex


@pytest.fixture
def thread(trusted, model, project):
    with trusted.server() as server:
        yield Thread(server, model, project)


def test_a_trusted_hook_stores_the_turn_and_a_wait_wakes(trusted, project):
    empty = read(project)
    with wakes(project, empty):
        thread = trusted.ask("Say it in 日本語", "はい 🎌")
    page = read(project, empty)
    assert (page["status"], page["host"]) == ("delta", "codex")
    assert pairs(page) == [("Say it in 日本語", "はい 🎌")]
    assert page["turns"][0]["origin_sha256"] == digest(f"codex:{thread}")
    assert {check["status"] for check in doctor("--host", "codex").values()} == {"ok"}


def test_without_trust_the_hook_is_skipped_and_a_reader_finds_the_turn(codex, project):
    turnfeed("install")
    with wakes(project, read(project)):
        codex.ask("hello", "Hi.")
    assert read(project)["status"] == "projection_pending"
    assert pairs(read(project, env={})) == [("hello", "Hi.")]
    assert doctor("--host", "codex")["codex.last_ran"]["status"] == "warning"


def test_a_stop_that_another_hook_blocks_gives_one_turn_with_the_last_answer(trusted, project):
    append_stop_hook(trusted.settings, BLOCK_ONCE)
    trusted.trust_hooks()
    meanwhile = []

    def second_answer(_):
        meanwhile.append(pairs(read(project, env={})))
        return "Really done."

    trusted.ask("work", "Done?", second_answer)
    assert meanwhile == [[]]
    assert pairs(read(project)) == [("work", "Really done.")]


def test_the_same_words_twice_are_two_turns_and_an_api_error_is_none(trusted, project):
    resume = ["resume", trusted.ask("again", "Yes.")]
    trusted.ask("fails", Reply("scripted failure", status=400), args=resume, status=1)
    trusted.ask("again", "Yes.", args=resume)
    assert pairs(read(project)) == [("again", "Yes.")] * 2


def test_the_feed_follows_the_user_from_one_host_to_the_other(claude, trusted, project):
    thread = claude.ask("plan", "A plan.")["session_id"]
    page = read(project)
    with wakes(project, page):
        trusted.ask("build", "Built.")
    page = read(project, page)
    assert (page["status"], page["host"], pairs(page)) == ("host_switched", "codex", [("build", "Built.")])
    claude.ask("review", "Good.", args=["--resume", thread])
    page = read(project, page)
    assert (page["status"], page["host"]) == ("host_switched", "claude")
    assert pairs(page) == [("plan", "A plan."), ("review", "Good.")]


def test_a_revert_retracts_its_turns_and_spares_earlier_cursors(thread, project):
    with wakes(project, read(project)):
        thread.ask("one")
    after_one = read(project)
    with wakes(project, after_one):
        two = thread.ask("two")
    after_two = read(project, after_one)
    assert pairs(after_two) == turns("two")

    thread.revert(two)
    assert pairs(read(project)) == turns("one")
    assert read(project, after_two)["status"] == "resync_required"
    with wakes(project, after_one):
        thread.ask("other")
    page = read(project, after_one)
    assert (page["status"], pairs(page)) == ("delta", turns("other"))
    assert read(project, after_two, env={})["status"] == "resync_required"


def test_a_revert_to_before_the_first_turn_empties_the_thread(thread, project):
    with wakes(project, read(project)):
        first = thread.ask("one")
    before = read(project)
    thread.revert(first)
    empty = read(project)
    assert (empty["status"], pairs(empty)) == ("snapshot", [])
    assert read(project, before)["status"] == "resync_required"
    with wakes(project, empty):
        thread.ask("anew")
    assert pairs(read(project)) == pairs(read(project, empty, env={})) == turns("anew")


@pytest.mark.parametrize(("second_target", "kept"), [("four", ["one", "two"]), ("two", ["one"]), ("one", [])])
def test_two_reverts_give_the_same_turns_to_hooks_and_to_a_fresh_store(
    trusted, model, project, home, second_target, kept
):
    with trusted.server() as server:
        thread = Thread(server, model, project)
        ids = {prompt: thread.ask(prompt) for prompt in ("one", "two", "three")}
        thread.revert(ids["three"])
        ids["four"] = thread.ask("four")
        thread.revert(ids[second_target])
        thread.ask("five")
    assert pairs(read(project)) == turns(*kept, "five")
    assert pairs(read(project, env={"TURNFEED_HOME": str(home / "fresh")})) == turns(*kept, "five")
