"""Finds how a chat template writes a tool call."""

from typing import Any


def tool_format(_tokenizer: Any) -> dict[str, Any] | None:
    """The "tools" of a file's settings."""
    return None
