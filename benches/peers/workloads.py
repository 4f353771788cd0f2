"""What the scripted model says in the race, already as HTTP responses."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal

Json = dict[str, Any]

HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
USAGE = {
    "prompt_tokens": 8,
    "prompt_cache_hit_tokens": 0,
    "prompt_cache_miss_tokens": 8,
    "completion_tokens": 4,
    "total_tokens": 12,
}


@dataclass(frozen=True)
class Workload:
    responses: list[bytes]
    answer: str
    # By call id, what the call's result must hold. No call has its token in its arguments.
    tokens: dict[str, str]
    files: dict[str, str]


def response(deltas: Iterable[Json], reason: str) -> bytes:
    """Each event is an HTTP chunk of its own, as it is from a server that flushes."""
    envelope = {"id": "reply", "object": "chat.completion.chunk", "created": 1, "model": "script"}
    events: list[Json] = [
        {**envelope, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        for delta in ({"role": "assistant"}, *deltas)
    ]
    ending = {"index": 0, "delta": {}, "finish_reason": reason}
    events.append({**envelope, "choices": [ending], "usage": USAGE})
    data = [json.dumps(event, separators=(",", ":")) for event in events] + ["[DONE]"]
    chunks = [f"data: {item}\n\n" for item in data] + [""]
    return HEAD + "".join(f"{len(chunk):x}\r\n{chunk}\r\n" for chunk in chunks).encode()


def talking(chunks: int) -> Workload:
    words = [f" {index % 4096:03x}" for index in range(chunks)]
    reply = response(({"content": word} for word in words), "stop")
    return Workload([reply], "".join(words).strip(), {}, {})


def calling(tool: Literal["read", "bash"], steps: int, calls_per_step: int) -> Workload:
    responses, tokens, files = [], {}, {}
    serials = count()
    for _ in range(steps):
        deltas = []
        for index in range(calls_per_step):
            serial = next(serials)
            call = f"call_{serial}"
            tokens[call] = f"proof:{serial}:ok"
            if tool == "read":
                files[f"{serial}.txt"] = tokens[call] + "\n"
                arguments = {"file_path": f"{serial}.txt"}
            else:
                arguments = {"command": f"printf proof:%d:ok {serial}", "description": "Show proof"}
            name = {"id": call, "type": "function", "function": {"name": tool, "arguments": ""}}
            rest = {"function": {"arguments": json.dumps(arguments)}}
            deltas += [{"tool_calls": [{"index": index} | half]} for half in (name, rest)]
        responses.append(response(deltas, "tool_calls"))
    answer = "That was the last call."
    return Workload([*responses, response([{"content": answer}], "stop")], answer, tokens, files)
