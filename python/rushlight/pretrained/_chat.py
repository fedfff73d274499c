"""Reduces a chat template, which is a program, to the text around each role's messages."""

import json
import re
import warnings
from typing import Any

from rushlight import _native

Messages = list[tuple[str, str]]

_MARK = "RUSHLIGHTMARK"
_ROLES = ("system", "user", "assistant")
_SAMPLES = {
    "system": " Be brief.\n",
    "user": "\nIs 2 > 1?\n\nSay why. ",
    "assistant": " <think>\nIt is.\n</think>\n\nYes: 2 = 1 + 1.\n",
}


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def chat_format(tokenizer: Any) -> dict[str, Any]:
    """The "chat" of a file's settings."""
    if not tokenizer.chat_template:
        return {"problem": "it has no chat template"}
    try:
        found = _derive(tokenizer)
        problem = _first_difference(tokenizer, found)
    except Exception as error:  # A template may raise anything.
        problem = f"{type(error).__name__}: {error}"
    if problem is None:
        return found
    problem = f"its chat template is more than a prefix and a suffix for each role ({problem})"
    warn(f"--chat will not work, since {problem}")
    return {"problem": problem}


def _render(tokenizer: Any, messages: Messages, replies: bool = True) -> str:
    conversation = [{"role": role, "content": content} for role, content in messages]
    return str(
        tokenizer.apply_chat_template(conversation, tokenize=False, add_generation_prompt=replies)
    )


def _gaps(tokenizer: Any, *roles: str, replies: bool = True) -> list[str]:
    """The text before, between and after the messages."""
    gaps = _render(tokenizer, [(role, _MARK) for role in roles], replies).split(_MARK)
    if len(gaps) != len(roles) + 1:
        raise ValueError("it drops or repeats a message")
    return gaps


def _derive(tokenizer: Any) -> dict[str, Any]:
    opening, to_assistant, to_user, ending = _gaps(tokenizer, "user", "assistant", "user")

    def suffix(roles: tuple[str, ...], *following: str) -> str:
        closing = _gaps(tokenizer, *roles, replies=False)[-1]
        return closing if all(text.startswith(closing) for text in following) else ""

    after_user = suffix(("user",), to_assistant, ending)
    after_assistant = suffix(("user", "assistant"), to_user)
    roles: dict[str, dict[str, Any]] = {
        "user": {"prefix": to_user.removeprefix(after_assistant), "suffix": after_user},
        "assistant": {"prefix": to_assistant.removeprefix(after_user), "suffix": after_assistant},
    }
    try:
        before, after, _ = _gaps(tokenizer, "system", "user")
        roles["system"] = {"prefix": before, "suffix": after}
    except Exception:  # Some templates refuse a system message, and some leave it out.
        pass

    order = [role for role in (*_ROLES, "user") if role in roles]
    padded = _render(tokenizer, [(role, f" {_MARK}{role}\t") for role in order])
    for role, entry in roles.items():
        entry["trims"] = re.search(f"{_MARK}{role}\t", padded) is None
    # Models that reason aloud are not shown their earlier reasoning.
    turn = _render(
        tokenizer, [("user", "?"), ("assistant", f"<think>{_MARK}</think>\n\n\n!"), ("user", "?")]
    )
    if _MARK not in turn:
        roles["assistant"]["drops"] = r"\A[\s\S]*</think>" + ("" if "\n\n\n!" in turn else r"\n*")
    return {"opening": opening, **roles, "reply": ending.removeprefix(after_user)}


def _first_difference(tokenizer: Any, found: dict[str, Any]) -> str | None:
    for turns in range(3):
        for first in ([], ["system"]) if "system" in found else ([],):
            roles = [*first, *["user", "assistant"] * turns, "user"]
            messages = [(role, _SAMPLES[role]) for role in roles]
            if _native.format_chat(json.dumps(found), messages) != _render(tokenizer, messages):
                return f"it differs for messages from {', '.join(roles)}"
    return None
