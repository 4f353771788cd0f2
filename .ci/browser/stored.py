"""Session logs that are in the store before `dsh web` starts."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from mock_llm import Json

START = 1_800_000_000_000
MODEL = {"kind": "model", "provider": "deepseek-official", "model": "deepseek-v4-flash"}


def store(home: Path, name: str, events: Iterable[Json]) -> None:
    log = home / "sessions/_no-cwd" / name / "session.jsonl"
    log.parent.mkdir(parents=True)
    header = {"type": "session", "version": 0, "id": name, "createdAt": START, "delegationDepth": 0}
    lines = [header, *(e | {"seq": seq, "time": START + seq} for seq, e in enumerate(events))]
    log.write_text("".join(f"{json.dumps(line)}\n" for line in lines))


def message(name: str, role: str, source: Json, *blocks: Json) -> Json:
    return {"id": name, "role": role, "source": source, "content": blocks}


def event(kind: str, **data: object) -> Json:
    on_surface = kind in ("user/message", "assistant/message", "tool/result")
    return {"type": kind, "data": data} | ({"surfaceOp": "append"} if on_surface else {})


def long_log(steps: int, per_turn: int) -> Iterator[Json]:
    for index in range(steps):
        at, call = {"turn": index // per_turn + 1, "step": index % per_turn + 1}, f"call-{index}"
        if at["step"] == 1:
            yield event("turn/start", turn=at["turn"])
        yield event("step/start", **at)
        if at["step"] == 1:
            prompt = {"type": "text", "text": f"Task {at['turn']}"}
            yield event("user/message", **message(f"u{index}", "user", {"kind": "user"}, prompt))
        text = "Here is the needle." if index == steps // 2 else "Reading the **next** file."
        reading = {"name": "read", "arguments": json.dumps({"file_path": f"src/{index}.py"})}
        blocks = [
            {"type": "text", "text": f"Step {index + 1}. {text}"},
            {"type": "tool-call", "id": call, **reading},
        ]
        reply = message(f"a{index}", "assistant", MODEL, *blocks)
        yield event("assistant/message", **at, message=reply)
        yield event("tool/call", **at, callId=call, **reading)
        read = [{"type": "text", "text": "1: pass"}]
        result = {"type": "tool-result", "toolCallId": call, "content": read}
        source = {"kind": "tool", "callId": call}
        yield event("tool/result", **at, message=message(f"r{index}", "user", source, result))
        yield event("step/end", **at)
        if at["step"] == per_turn:
            yield event("turn/end", turn=at["turn"], reason={"kind": "completed"})
    yield event("acme/refund", cents=250) | {"ignorable": True}
    yield event("acme/refund") | {"ignorable": True}


def parked_log(session: str, command: str, **more: object) -> Iterator[Json]:
    """A turn that an approver suspended at a call of `bash`."""
    at, asked = {"turn": 1, "step": 1}, {"id": "asked", "callId": "call", "toolName": "bash"}
    call = {"name": "bash", "arguments": json.dumps({"command": command})}
    yield event("turn/start", turn=1)
    yield event("step/start", **at)
    prompt = {"type": "text", "text": "Ship it"}
    yield event("user/message", **message("u", "user", {"kind": "user"}, prompt))
    reply = message("a", "assistant", MODEL, {"type": "tool-call", "id": "call", **call})
    yield event("assistant/message", **at, message=reply)
    yield event("tool/call", **at, callId="call", **call)
    yield event("approval/asked", **asked)
    parked = {"session": session, "arguments": call["arguments"], "parkedAt": 1}
    yield event("approval/parked", **asked, **parked, **more) | {"ignorable": True}
    waits = [{"type": "text", "text": "The call waits for approval."}]
    result = {"type": "tool-result", "toolCallId": "call", "content": waits, "isError": True}
    told = message("r", "user", {"kind": "tool", "callId": "call"}, result)
    yield event("tool/result", **at, message=told, error={"name": "Error", "code": "TOOL_PARKED"})
    yield event("step/end", **at)
    yield event("turn/end", turn=1, reason={"kind": "suspended"})
