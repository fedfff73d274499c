"""The messages of a chat, in the forms that transformers and OpenAI's clients use."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from rushlight._errors import Error, describe
from rushlight._tokenizer import encoded


@dataclass(frozen=True)
class ToolCall:
    __module__ = "rushlight"

    #: What the tool's answer names as its "tool_call_id".
    id: str
    name: str
    #: The text of a JSON object that fits the tool's parameters.
    arguments: str


def json_text(what: str, value: object) -> str:
    """A string is taken to be JSON already."""
    try:
        text = value if isinstance(value, str) else json.dumps(value, allow_nan=False)
        json.loads(text.encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise Error(f"{what}: expected JSON, found {describe(value)}: {error}") from None
    return text


def _call_fields(call: ToolCall | Mapping[str, Any]) -> tuple[bytes, bytes, bytes]:
    members = asdict(call) if isinstance(call, ToolCall) else call
    function = members.get("function", members)
    return (
        encoded("a tool call's id", members.get("id") or ""),
        encoded("a tool call's name", function.get("name")),
        json_text("a tool call's arguments", function.get("arguments") or {}).encode(),
    )


def message_fields(
    message: Mapping[str, Any],
) -> tuple[bytes, bytes, list[tuple[bytes, bytes, bytes]], bytes]:
    """As the native generator takes them. A message with tool calls needs no content."""
    calls = [_call_fields(call) for call in message.get("tool_calls") or ()]
    content = (message.get("content") or "") if calls else message["content"]
    answered = encoded("tool_call_id", message.get("tool_call_id") or "")
    return encoded("role", message["role"]), encoded("content", content), calls, answered
