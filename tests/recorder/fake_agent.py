"""An ACP agent for what the real ones cannot be made to do. The prompt's first word says what."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

SESSION = "20270102_1"


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": SESSION, "update": {"sessionUpdate": kind, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def request(method, **params):
    send(id=0, method=method, params={"sessionId": SESSION, **params})
    return json.loads(sys.stdin.readline() or sys.exit())


def leave_a_child():
    """It ignores SIGTERM, and holds our stdout."""
    child = subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 600"], stdin=subprocess.DEVNULL)
    Path("pids").write_text(f"{os.getpid()} {child.pid}")


def export_usage(at):
    values = {"session.id": SESSION, "gen_ai.response.model": "gpt-4.1", "gen_ai.usage.output_tokens": "9"}
    span = {"name": "stream_response_from_provider", "startTimeUnixNano": str(at)}
    spans = [
        {**span, "spanId": str(n), "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in pairs]}
        for n in (100, 200)
        for pairs in [(values | {"gen_ai.usage.input_tokens": str(n)}).items()]
    ]
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()
    url = os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]
    urllib.request.urlopen(urllib.request.Request(url, body, {"Content-Type": "application/json"})).close()


def act(word, rest):
    if word == "die":
        leave_a_child()
        say("So far")
        print("last words", file=sys.stderr, flush=True)
        os._exit(7)
    elif word == "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        leave_a_child()
        say("Thinking\n")
        time.sleep(600)
    elif word == "garbage":
        sys.stdout.buffer.write(b'\xff\0 not json\n[1]\n{"method": 5}\n' + b"[" * 10**5 + b"\n")
        say("Intact.")
    elif word == "big":
        output = "x" * int(rest) * 10**6
        update("tool_call", toolCallId="t", title="Dump", status="completed", rawOutput=output)
        say("Intact.")
    elif word == "permit":
        options = [
            {"optionId": kind, "name": kind, "kind": kind}
            for kind in ("allow_always", "allow_once", "reject_once")
        ]
        update("tool_call", toolCallId="t", title="rm \x1b[2J", kind=rest)
        answer = request("session/request_permission", toolCall={"toolCallId": "t"}, options=options)
        say(answer["result"]["outcome"]["optionId"])
    elif word == "unknown":
        say(str(request("fs/read_text_file", path="/a")["error"]["code"]))
    else:
        say(rest)


def config_options(mode):
    """Known by their categories alone. The ids are the agent's own choice."""
    choices = [{"value": name, "name": name} for name in ("auto", "default", "plan")]
    grouped = [choices[0]], choices[1:]
    if os.environ["CONFIG_OPTIONS"] == "grouped":
        choices = [{"group": str(n), "name": "", "options": part} for n, part in enumerate(grouped)]
    return [
        {"id": "llm", "category": "model", "type": "select", "currentValue": "gpt-4.1", "options": []},
        {"id": "care", "category": "mode", "type": "select", "currentValue": mode, "options": choices},
    ]


def main():
    prompted_at, mode = None, "auto"
    for line in sys.stdin:
        message = json.loads(line)
        method, result = message.get("method"), {}
        if method == "initialize":
            result = {"protocolVersion": 1, "agentInfo": {"name": os.environ.get("AGENT_NAME", "fake")}}
        elif method == "session/new":
            result = {"sessionId": SESSION}
            if "CONFIG_OPTIONS" in os.environ:
                result["configOptions"] = config_options(mode)
        elif method == "session/set_config_option" and message["params"]["configId"] == "care":
            mode = message["params"]["value"]
            result = {"configOptions": config_options(mode)}
        elif method == "session/prompt":
            time.sleep(0.002)
            prompted_at = time.time_ns()
            word, _, rest = message["params"]["prompt"][0]["text"].partition(" ")
            act(word, mode if word == "mode" else rest)
            result = {"stopReason": "end_turn"}
            if word == "metered":
                result["usage"] = {"inputTokens": 200, "outputTokens": 9, "totalTokens": 209}
        elif method == "_export":
            export_usage(prompted_at)
        if "id" in message:
            send(id=message["id"], result=result)


if __name__ == "__main__":
    main()
