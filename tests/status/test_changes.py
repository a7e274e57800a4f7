"""`status --watch`, and the live events of `follow`."""

import asyncio
import signal

import pytest

from tests.commands import TURNFEED, json_lines, start, turnfeed
from tests.real_hosts.terminal import terminal_of
from tests.status.agents import Lines, LiveClaude, daemon, following
from tests.waiting import PATIENCE, eventually
from turnfeed.feed import Cancelled, Feed, InputError
from turnfeed.feed._board import Board
from turnfeed.receipts.watch import Watcher

ALL = "started,waiting,completed,interrupted,failed"


def test_a_watch_sees_each_change(mode, launch, codex):
    codex.ask("Migrate")
    with daemon() as server, Lines("status", "--watch", "--json") as watch:
        watch.until(thread=codex.id, state="working")
        server.set(codex, "waitingOnApproval")
        watch.until(thread=codex.id, waiting_for="permission")
        server.set(codex)
        watch.until(thread=codex.id, state="working")
        claude = launch(LiveClaude)
        watch.until(thread=claude.id, state="idle")
        claude.work("Go")
        claude.want("make")
        watch.until(thread=claude.id, state="waiting")
        claude.kill()
        while watch.until(thread=claude.id, state="exited")["run"] is None:
            pass
        unused = launch(LiveClaude)
        watch.until(thread=unused.id, state="idle")
        unused.kill()
        watch.until(thread=unused.id, state="exited")


@pytest.mark.parametrize("stop", ["C-c", signal.SIGTERM])
def test_the_live_table_fits_and_leaves_the_terminal_as_it_was(claude, home, stop):
    claude.work("Go")
    watch = f"sh -c 'echo $$ >pid; exec {TURNFEED} status --watch'"
    script = f"trap : INT; echo earlier; stty -g >before; {watch}; stty -g >after; echo over; cat"
    with terminal_of(["sh", "-c", script], home, width=120, height=10) as ui:
        ui.expect("working")
        assert "earlier" not in ui.screen()
        claude.want("make 日本語 [red]")
        ui.expect("permission: make 日本語 [red]")
        ui.press("-l", "typed")
        ui.tmux("resize-window", "-x", 30)
        eventually(lambda: "HOST" not in ui.screen() and "permission" in ui.screen(), ui.screen)
        assert len(ui.screen().strip().splitlines()) == 2
        if stop == "C-c":
            ui.press(stop)
        else:
            ui.tmux("run-shell", f"kill -{stop.value} {(home / 'pid').read_text()}")
        ui.expect("over")
        assert ui.screen().split() == ["earlier", "over"]
        assert ui.tmux("display", "-p", "#{alternate_on} #{cursor_flag}").stdout == "0 1\n"
    assert (home / "before").read_text() == (home / "after").read_text()


def test_a_watch_in_a_pipe_prints_tables_and_ends_with_its_reader(claude):
    with start("status", "--watch") as watch:
        assert watch.stdout.readline().startswith("STATE")
        watch.stdout.close()
        assert watch.wait(PATIENCE) == 141


def test_live_events_come_once_and_in_order_with_the_endings(mode, claude):
    writable = {"TURNFEED_READ_ONLY": ""}
    turnfeed("import", env=writable)
    with following(ALL) as events:
        began = events.cursor.read_text().strip()
        claude.work("One")
        started = events.next()
        assert (started["event"], started["run"]["status"], started["run"]["user"]) == (
            "started",
            "open",
            "One",
        )
        for command in ("make", "make test"):
            claude.want(command)
            event = events.next()
            assert (event["event"], event["waiting_for"]) == ("waiting", "permission")
            assert (event["tool_call"]["command"], event["run"]["id"]) == (command, started["run"]["id"])
            assert event["cursor"] == began == events.cursor.read_text().strip()
            claude.say("waiting", "permission prompt")
            claude.go_on()
        claude.finish()
        claude.turn("Too quick to see", "Done.")
        turnfeed("import", env=writable)
        rest = [events.next() for _ in range(3)]
    assert [event["event"] for event in rest] == ["completed", "started", "completed"]
    assert rest[1]["cursor"] == rest[0]["cursor"]
    replayed = json_lines("follow", "--after", began, "--events", ALL, "--json", "--no-wait")
    assert [event["cursor"] for event in replayed] == [rest[0]["cursor"], rest[2]["cursor"]]


def test_what_began_before_the_follower_is_not_replayed(claude):
    claude.turn("Old", "Done.")
    claude.work("Under way")
    claude.want("make")
    with following(ALL, "--from-start") as events:
        assert events.next()["event"] == "completed"
        claude.go_on()
        claude.finish()
        assert events.next()["event"] == "completed"


def test_a_wait_is_told_with_the_call_that_is_written_after_it(claude):
    claude.work("Go")
    events = Feed().follow(events=["waiting"], timeout=PATIENCE)
    claude.say("waiting", "input needed")
    claude.call("AskUserQuestion", questions=[{"question": "Why?"}])
    kind, _, run = event = next(events)
    assert (kind, run.user, event.waiting_for) == ("waiting", "Go", "question")
    assert event.tool_call.name == "AskUserQuestion"
    events.close()


def test_a_follower_does_not_look_at_the_board_while_nothing_changes(claude, monkeypatch):
    claude.work("Go")
    looks, rests, look, wait = [], [], Board.look, Watcher.wait

    def rest(*given):
        rests.append(len(looks))
        if len(rests) > 5 and rests[-5] == rests[-1]:
            raise Cancelled("it has come to rest")
        return wait(*given)

    monkeypatch.setattr(Board, "look", lambda *given: looks.append(1) or look(*given))
    monkeypatch.setattr(Watcher, "wait", rest)
    with pytest.raises(Cancelled):
        next(Feed().follow(events=["waiting"], timeout=PATIENCE))


def test_the_default_is_the_endings_alone(claude):
    events = Feed().follow(timeout=PATIENCE, limit=1)
    claude.work("Go")
    claude.want("make")
    claude.go_on()
    claude.finish()
    assert [(event.event, event.waiting_for) for event in events] == [("completed", None)]


def test_a_dialog_between_turns_is_no_event_and_filters_apply(claude, codex):
    claude.turn("Earlier", "Done.")
    with (
        following("started,waiting", "--host", "claude") as events,
        Lines("status", "--watch", "--json") as watch,
    ):
        codex.ask("Another host")
        claude.say("waiting", "dialog open")
        watch.until(waiting_for="dialog")
        claude.work("Go")
        assert events.next()["run"]["user"] == "Go"


def test_afollow_has_them_too(claude):
    async def first():
        return [event async for event in Feed().afollow(events=["started"], timeout=PATIENCE, limit=1)][0]

    async def prompt_until(task):
        while not task.done():
            claude.work("Go")
            await asyncio.sleep(0.2)
        return task.result()

    async def both():
        return await prompt_until(asyncio.create_task(first()))

    assert asyncio.run(both()).event == "started"


def test_an_unknown_event_is_refused():
    assert "did you mean" in turnfeed("follow", "--events", "wating", status=2).stderr
    for events in ([], ["begun"]):
        with pytest.raises(InputError, match="must be some of"):
            Feed().follow(events=events)
