"""Fills in what small servers and gateways leave out, so that an SDK does not reject a reply that was paid for."""

import json

from openmontage.core.content import JsonObject


def filled_in(body: str) -> str:
    try:
        reply = json.loads(body)
        if "choices" in reply:
            return json.dumps(_chat_completion(reply))
        if reply["type"] == "message" and not reply.get("usage"):
            return json.dumps(reply | {"usage": {"input_tokens": 0, "output_tokens": 0}})
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass  # not a reply that we know; the SDK judges it
    return body


def _chat_completion(reply: JsonObject) -> JsonObject:
    for index, choice in enumerate(reply["choices"]):
        choice["index"] = index
        choice["message"]["role"] = "assistant"
        for call in choice["message"].get("tool_calls") or []:
            call.update(type="function", id=call.get("id") or "")
            if not isinstance(arguments := call["function"].get("arguments") or "", str):
                arguments = json.dumps(arguments, ensure_ascii=False)
            call["function"]["arguments"] = arguments
    usage = reply.get("usage") or {}
    counts = (usage.get("prompt_tokens"), usage.get("completion_tokens"))
    usage = None if None in counts else {"total_tokens": sum(counts), **usage}
    return {"id": "", "model": "", **reply, "object": "chat.completion", "usage": usage}
