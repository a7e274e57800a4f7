"""Two more APIs for the scripted model: OpenAI's chat completions, for goose, and Gemini's."""

import json

from tests.real_hosts.scripted_model import HOLD, Dialect


def _chat_events(served):
    reply, tokens = served.reply, served.usage
    chunk = {
        "id": f"chatcmpl-{served.id}",
        "object": "chat.completion.chunk",
        "model": served.request["model"],
    }

    def delta(fields, finish_reason=None):
        return {**chunk, "choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}

    if reply.text:
        yield delta({"role": "assistant", "content": reply.text})
        yield HOLD
    for n, call in enumerate(reply.calls):
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        yield delta({"tool_calls": [{"index": n, "id": f"call_{served.id}{n}", "function": function}]})
    yield delta({}, "tool_calls" if reply.calls else "stop")
    sent = tokens.input_tokens + tokens.cache_read_tokens
    usage = {
        "prompt_tokens": sent,
        "prompt_tokens_details": {"cached_tokens": tokens.cache_read_tokens},
        "completion_tokens": tokens.output_tokens,
        "total_tokens": sent + tokens.output_tokens,
    }
    yield {**chunk, "choices": [], "usage": usage}
    yield "[DONE]"


def _gemini_events(served):
    reply, tokens = served.reply, served.usage

    def candidate(parts, **more):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **more}]}

    if reply.text:
        yield candidate([{"text": reply.text}])
        yield HOLD
    calls = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in reply.calls]
    sent = tokens.input_tokens + tokens.cache_read_tokens
    usage = {
        "promptTokenCount": sent,
        "cachedContentTokenCount": tokens.cache_read_tokens,
        "candidatesTokenCount": tokens.output_tokens - tokens.reasoning_tokens,
        "thoughtsTokenCount": tokens.reasoning_tokens,
        "totalTokenCount": sent + tokens.output_tokens,
    }
    yield {**candidate(calls or [{"text": ""}], finishReason="STOP"), "usageMetadata": usage}


def _gemini_side_response(served):
    """It serves as the router's choice of a model, and as a title."""
    *_, last = _gemini_events(served)
    choice = {"reasoning": "", "model_choice": "pro", "complexity_reasoning": "", "complexity_score": 90}
    last["candidates"][0]["content"]["parts"] = [{"text": json.dumps(choice)}]
    yield last


DIALECTS = {
    ":generateContent": Dialect(lambda *_: True, _gemini_side_response, reasoning=True, streams=False),
    "/chat/completions": Dialect(lambda request, _: not request.get("tools"), _chat_events),
    ":streamGenerateContent": Dialect(lambda *_: False, _gemini_events, reasoning=True),
}
