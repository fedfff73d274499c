"""Stores a tokenizer's chat template, once it is seen to give the text that transformers does."""

import contextlib
import json
import warnings
from typing import Any

from rushlight import _native
from rushlight._errors import Error
from rushlight.pretrained import _jinja

Messages = list[dict[str, Any]]

_QUESTION = {"role": "user", "content": "Is 2 > 1?"}
_TURNS = [
    {"role": "user", "content": "\nIs 2 > 1?\n\nSay why. "},
    {"role": "assistant", "content": " <think>\nIt is.\n</think>\n\nYes: 2 = 1 + 1.\n"},
    _QUESTION,
]
_FUNCTION = {
    "name": "compare",
    "description": "Says which is greater.",
    "parameters": {
        "type": "object",
        "properties": {"a": {"type": "number", "description": "The first."}},
        "required": ["a"],
    },
}
#: Messages and tools. A template need not take any of these.
_FURTHER_SAMPLES: list[tuple[Messages, Any]] = [
    (_TURNS, None),
    ([{"role": "system", "content": " Be brief.\n"}, *_TURNS], None),
    (_TURNS, [{"type": "function", "function": _FUNCTION}]),
]


def chat_format(tokenizer: Any) -> dict[str, Any]:
    """The "chat" of a file's settings."""
    if not tokenizer.chat_template:
        return {"problem": "it has no chat template"}
    try:
        found = described(tokenizer)
        template = _native.ChatTemplate(json.dumps(found))
        _check(tokenizer, template)
    except Exception as error:  # A template may raise anything.
        problem = f"its chat template cannot be used ({error})"
        warnings.warn(f"--chat will not work, since {problem}", stacklevel=2)
        return {"problem": problem}
    if constructs := sorted(template.unsupported()):
        warnings.warn(
            "a chat will be refused if it reaches these parts of the chat template, which are not "
            f"supported: {', '.join(constructs)}",
            stacklevel=2,
        )
    return found


def described(tokenizer: Any) -> dict[str, Any]:
    """The same, without any check."""
    sources = {"default": tokenizer.get_chat_template()}
    if (for_tools := tokenizer.get_chat_template(tools=[])) != sources["default"]:
        sources["tool_use"] = for_tools
    return {
        "templates": {name: _jinja.tree_of(source) for name, source in sources.items()},
        "special_tokens": dict(tokenizer.special_tokens_map),
    }


def _check(tokenizer: Any, template: _native.ChatTemplate) -> None:
    if _QUESTION["content"] not in _agreed_text(tokenizer, template, [_QUESTION], None):
        raise ValueError("it leaves the user's message out")
    for messages, tools in _FURTHER_SAMPLES:
        with contextlib.suppress(Error):
            _agreed_text(tokenizer, template, messages, tools)


def _agreed_text(
    tokenizer: Any, template: _native.ChatTemplate, messages: Messages, tools: Any
) -> str:
    def ours() -> str:
        pieces = template.render(json.dumps(messages), json.dumps(tools) if tools else "", "")
        return "".join(text for text, _ in pieces)

    # Ours is first, as Jinja has no limits. It is also last, as the clock may have moved on.
    before = ours()
    expected: str = tokenizer.apply_chat_template(
        messages, tools=tools, tokenize=False, add_generation_prompt=True
    )
    if expected not in (before, ours()):
        roles = ", ".join(message["role"] for message in messages)
        raise ValueError(f"the text differs from transformers' for messages from {roles}")
    return expected
