"""`turnfeed export --otlp`."""

import json
import threading
import time
from contextlib import contextmanager
from email.utils import formatdate

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tests.commands import start, turnfeed
from tests.hosts import Claude
from tests.recorder.collector import OtlpCollector, Reply, attributes
from tests.recorder.processes import runs
from tests.waiting import PATIENCE, eventually

pytestmark = pytest.mark.usefixtures("config")
# The exporter's own retries would end after these seconds, so it makes none.
IMPATIENT = {"OTEL_EXPORTER_OTLP_TIMEOUT": "0.75"}


@pytest.fixture
def collector():
    with OtlpCollector() as collector:
        yield collector


@pytest.fixture
def transcript(project):
    transcript = Claude(project)
    transcript.ask("private prompt")
    transcript.tool("Bash", {"command": "private command"}, "private output")
    usage = {"input_tokens": 10, "cache_read_input_tokens": 100, "output_tokens": 7}
    transcript.answer("private answer", usage=usage)
    transcript.summary()
    return transcript


def roots(collector):
    return [attributes(span)["turnfeed.run.id"] for span in collector.spans() if not span.parent_span_id]


@contextmanager
def following(collector, *filters, **options):
    with start("export", "--otlp", collector.url, "--follow", *filters, **options) as process:
        # Reading a pipe has no time limit of its own.
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def partial_success(rejected, message):
    outcome = {"rejected_spans": rejected, "error_message": message}
    return Reply(200, ExportTraceServiceResponse(partial_success=outcome).SerializeToString())


REJECTIONS = {
    "400": Reply(400, Status(message="too old").SerializeToString()),
    "413": Reply(413, b'{"message": "too old"}', {"Content-Type": "application/json"}),
    "partial": partial_success(3, "too old"),
}
each_rejection = pytest.mark.parametrize("reply", REJECTIONS.values(), ids=REJECTIONS)


def test_a_run_is_a_trace_with_stable_ids(collector, transcript, home):
    transcript.clock = time.time
    transcript.ask("still open")
    transcript.tool("Bash", {}, "")
    turnfeed("export", "--otlp", collector.url)
    root, *rest = spans = collector.spans()
    run = runs()[0]
    assert [span.name for span in spans] == [
        "invoke_agent claude",
        "execute_tool Bash",
        *["chat claude-sonnet-4-5"] * 2,
    ]
    assert {span.trace_id.hex() for span in spans} == {run["id"][:32]}
    assert {span.parent_span_id for span in rest} == {root.span_id}
    assert len({span.span_id for span in spans}) == 4
    assert root.start_time_unix_nano < root.end_time_unix_nano
    assert (
        attributes(root).items()
        >= {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.provider.name": "anthropic",
            "gen_ai.conversation.id": transcript.id,
            "gen_ai.usage.input_tokens": 120,
            "gen_ai.usage.cache_read.input_tokens": 100,
            "gen_ai.usage.output_tokens": 12,
            "turnfeed.cost_usd": run["cost_usd"],
        }.items()
    )
    assert [attributes(span)["gen_ai.usage.input_tokens"] for span in rest[1:]] == [10, 110]
    assert {name for name in attributes(rest[-1]) if "cache" in name} == {
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_write.input_tokens",
    }

    turnfeed("export", "--otlp", f"{collector.url}/v1/traces", env={"TURNFEED_HOME": str(home / "another")})
    assert collector.spans()[4:] == spans
    assert collector.paths == ["/v1/traces"] * 2


def test_text_is_sent_only_when_asked_for(collector, transcript):
    transcript.ask("again")
    transcript.answer("private error", isApiErrorMessage=True)
    turnfeed("run", "fake", "permit execute")
    turnfeed("export", "--otlp", collector.url)
    assert [span.status.code for span in collector.spans() if not span.parent_span_id] == [0, 2, 0]
    assert b"private" not in collector.bodies[0] and b"rm " not in collector.bodies[0]
    assert "gen_ai.usage.input_tokens" not in attributes(collector.spans()[-2])

    collector.bodies.clear()
    turnfeed("export", "--otlp", collector.url, "--include-text", "--host", "claude")
    root, tool, *_, failed = collector.spans()
    assert json.loads(attributes(root)["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "private prompt"}]}
    ]
    assert "private answer" in attributes(root)["gen_ai.output.messages"]
    assert json.loads(attributes(tool)["gen_ai.tool.call.arguments"]) == {"command": "private command"}
    assert failed.status.message == "private error"


def test_a_sub_agent_is_within_its_parent_s_trace(collector, transcript):
    helper = Claude(transcript.project, transcript.id)
    helper.path = transcript.path.with_suffix("") / "subagents" / "agent-a.jsonl"
    helper.path.parent.mkdir(parents=True)
    helper.prompt_id = transcript.prompt_id
    helper.user("look", isSidechain=True)
    helper.answer("Seen.", isSidechain=True)
    turnfeed("export", "--otlp", collector.url)
    parent, child = [span for span in collector.spans() if span.name.startswith("invoke_agent")]
    assert (child.trace_id, child.parent_span_id) == (parent.trace_id, parent.span_id)


def test_a_refused_send_is_an_error_that_shows_no_key(collector, transcript):
    collector.status = 401
    url = collector.url.replace("//", "//me:secret@") + "?key=secret"
    error = turnfeed("export", "--otlp", url, status=1).stderr
    assert "did not take the runs" in error and "401" in error and "secret" not in error


@each_rejection
def test_rejected_spans_are_an_error_that_holds_up_no_others(collector, transcript, reply):
    for number in range(70):
        transcript.turn(f"prompt {number}", "ok")
    collector.replies = [reply]
    error = turnfeed("export", "--otlp", collector.url, status=1).stderr
    assert f"rejected {3 if reply.status == 200 else 128} of 144 spans" in error and "too old" in error
    assert len(collector.paths) == 2 and roots(collector)[-1] == runs()[-1]["id"]


@each_rejection
def test_follow_names_a_rejected_run_and_never_sends_it_again(collector, transcript, reply):
    collector.replies = [reply]
    transcript.turn("second", "Two.")
    first, second = (run["id"] for run in runs())
    with following(collector) as process:
        warning = process.stderr.readline()
        assert first[:10] in warning and "too old" in warning
        eventually(lambda: second in roots(collector))
    assert len(collector.paths) == 2


def test_a_collectors_warning_is_shown_and_is_no_failure(collector, transcript):
    collector.replies = [partial_success(0, "use \x1b[2Jgzip")]
    assert "use \\x1b[2Jgzip" in turnfeed("export", "--otlp", collector.url).stderr


@pytest.mark.parametrize("status", [302, 401, 404, 500])
def test_follow_stops_at_a_refusal_and_keeps_its_place(collector, transcript, status):
    collector.replies = [Reply(status, b"<html>\xff", {"Content-Type": "text/html"})]
    with following(collector) as process:
        assert process.wait(PATIENCE) == 1
        assert str(status) in process.stderr.read()
    assert len(collector.paths) == 1
    with following(collector):
        assert eventually(lambda: roots(collector)) == [runs()[0]["id"]]


@pytest.mark.parametrize("replies", [[Reply(429)], [Reply(502)], [Reply(504)], [None, None]], ids=str)
def test_follow_tries_again_what_may_pass(collector, transcript, replies):
    collector.replies = list(replies)
    with following(collector, env=IMPATIENT) as process:
        assert "trying again" in process.stderr.readline()
        assert eventually(lambda: roots(collector)) == [runs()[0]["id"]]


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_follow_waits_as_long_as_the_collector_asks(collector, transcript, form):
    due = int(time.time()) + 6
    collector.replies = [Reply(429, headers={"Retry-After": "3" if form == "seconds" else formatdate(due)})]
    with following(collector, env=IMPATIENT):
        eventually(collector.spans)
    first, second = collector.times[:2]
    assert second >= (first + 3 if form == "seconds" else due)


def test_one_export_waits_for_a_busy_collector_but_not_for_long(collector, transcript):
    collector.replies = [Reply(503, headers={"Retry-After": "2"})]
    turnfeed("export", "--otlp", collector.url)
    assert collector.times[1] >= collector.times[0] + 2 and len(roots(collector)) == 1
    collector.replies = [Reply(503, headers={"Retry-After": "3600"})]
    assert "to wait 3600 s" in turnfeed("export", "--otlp", collector.url, status=1).stderr


def test_follow_loses_nothing_to_a_failed_send_or_a_restart(collector, transcript):
    collector.status = 503
    with following(collector, env=IMPATIENT) as process:
        assert "trying again" in process.stderr.readline()
    with following(collector, env=IMPATIENT) as process:
        assert "trying again" in process.stderr.readline()
        collector.status = 200
        eventually(collector.spans)
        transcript.turn("second", "Two.")
        eventually(lambda: len(roots(collector)) == 2)
    transcript.turn("third", "Three.")
    with following(collector):
        eventually(lambda: runs()[2]["id"] in roots(collector))
    # The second may come twice: the kill can fall between its send and the cursor's save.
    assert list(dict.fromkeys(roots(collector))) == [run["id"] for run in runs()]
    assert roots(collector).count(runs()[0]["id"]) == 1


@pytest.mark.parametrize("url", ["localhost:4318", "grpc://localhost", "http://", "http://localhost:port"])
def test_a_bad_url(url):
    assert "such as http://localhost:4318" in turnfeed("export", "--otlp", url, status=2).stderr


@pytest.mark.parametrize("remote", ["git@example.com:shop/web.git", "example.com/shop/web"])
def test_following_a_remote_goes_on_from_any_folder(remote, collector, project, home):
    (project / ".git").mkdir()
    (project / ".git" / "config").write_text('[remote "origin"]\n\turl = git@example.com:shop/web.git\n')
    claude = Claude(project)
    for count, folder in enumerate([project, home], 1):
        claude.turn("one more", "done")
        with following(collector, "--repo", remote, cwd=folder):
            eventually(lambda: len(set(roots(collector))) == count)  # noqa: B023
    assert len(list((home / "store").glob("otlp-*.cursor"))) == 1
