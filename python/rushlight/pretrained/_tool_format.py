"""Finds how a chat template writes a tool call, by having it write some.

docs/structured-output.md describes the result.
"""

import contextlib
import json
import os
import re
from collections.abc import Sequence
from typing import Any

Call = tuple[str, dict[str, Any]]
Form = dict[str, Any]

_NAME, _OTHER_NAME = "probe_first", "probe_second"
_DESCRIPTION, _REPLY, _ANSWER = "PROBEDESCRIPTION", "PROBEREPLY", "PROBEANSWER"
#: Keys are in sorted order, since some templates sort them.
_TEXTS = {"alpha_key": "PROBEONE", "beta_key": "PROBETWO"}
_WORDS = {"true": True, "false": False, "null": None}
_MIXED = {"alpha_key": 'a "b"\nc', "beta_key": [1, "d"], "gamma_key": {"e": 2.5}, "omega_key": 7}
_QUESTION = {"role": "user", "content": "What is the weather?"}
_TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": _DESCRIPTION,
            "parameters": {
                "type": "object",
                "properties": {key: {"type": "string", "description": "A text."} for key in _TEXTS},
                "required": [],
            },
        },
    }
    for name in (_NAME, _OTHER_NAME)
]
#: The runtime has a byte for each.
_MAX_SPECIAL_TOKENS = 11


def tool_format(tokenizer: Any) -> Form | None:
    """The "tools" of a file's settings."""
    if not tokenizer.chat_template:
        return None
    with contextlib.suppress(Exception):  # A template may raise anything.
        return _with_token_ids(call_form(tokenizer), tokenizer)
    with contextlib.suppress(Exception):
        if _REPLY in _render(tokenizer, [{"role": "system", "content": _REPLY}, _QUESTION], None):
            return {"listing_role": "system"}
    return {"listing_role": "user"}


def _render(tokenizer: Any, messages: list[Any], tools: Any = _TOOLS, replies: bool = False) -> str:
    return str(
        tokenizer.apply_chat_template(
            messages, tools=tools, tokenize=False, add_generation_prompt=replies
        )
    )


def _message_with(calls: Sequence[Call]) -> dict[str, Any]:
    entries = [
        {"id": f"call0000{at}", "type": "function", "function": {"name": name, "arguments": values}}
        for at, (name, values) in enumerate(calls, 1)
    ]
    return {"role": "assistant", "content": "", "tool_calls": entries}


def _common_start(*texts: str) -> str:
    """It does not end within a tag, which may be one token."""
    start = os.path.commonprefix(texts)  # noqa: RUF071
    return start if start in texts else re.sub(r"(<[^<>]*|\[[A-Z_/]*)\Z", "", start)


class _Replies:
    """What a template writes for the assistant's calls, without what it has around any reply."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        plain = _render(tokenizer, [_QUESTION, {"role": "assistant", "content": _REPLY}])
        before, self._closing = plain.split(_REPLY)
        self._opening = before.rpartition(_QUESTION["content"])[2]
        if _DESCRIPTION not in before:
            raise ValueError("it does not list the tools")
        answer = {"role": "tool", "content": _ANSWER, "tool_call_id": "call00001", "name": _NAME}
        turns = [_QUESTION, _message_with([(_NAME, _TEXTS)]), answer]
        if _ANSWER not in _render(tokenizer, turns, replies=True):
            raise ValueError("it leaves out a tool's answer")

    def __call__(self, *calls: Call) -> str:
        text = _render(self._tokenizer, [_QUESTION, _message_with(calls)])
        text = text.rpartition(_QUESTION["content"])[2]
        text = text.removeprefix(_common_start(text, self._opening)).strip()
        # An empty thought is no part of the call.
        text = re.sub(r"\A(<(\w+)>\s*</\2>|</\w+>)\s*", "", text)
        for closing in (self._closing.strip(), self._tokenizer.eos_token or ""):
            text = text.removesuffix(closing).rstrip()
        return text


def _gaps(text: str, *marks: str) -> list[str]:
    """The text before, between and after the marks."""
    gaps = []
    for mark in marks:
        gap, text = text.split(mark, 1)
        gaps.append(gap)
    return [*gaps, text]


def _pairs_form(reply: _Replies) -> tuple[str, Form, str]:
    """The text after the name, the texts around keys and values, and the text after those."""
    marks = [text for pair in _TEXTS.items() for text in pair]
    _, to_key, after_key, to_next_key, _, to_end = _gaps(reply((_NAME, _TEXTS)), _NAME, *marks)
    after_value = _common_start(to_next_key, to_end).rstrip()
    before_key = to_next_key.removeprefix(after_value)
    if not after_value or not before_key or not after_key:
        raise ValueError("it has no delimiters around an argument")
    pairs = {"before_key": before_key, "after_key": after_key, "after_value": after_value}
    for word, value in _WORDS.items():
        written = reply((_NAME, {"alpha_key": value}))
        pairs[word] = _gaps(written, "alpha_key" + after_key, after_value)[1] or word
    return to_key.removesuffix(before_key), pairs, to_end.removeprefix(after_value)


def _arguments_text(form: Form, values: dict[str, Any]) -> str:
    if not (pairs := form.get("pairs")):
        return json.dumps(values)
    return "".join(
        f"{pairs['before_key']}{key}{pairs['after_key']}"
        f"{value if isinstance(value, str) else json.dumps(value)}{pairs['after_value']}"
        for key, value in values.items()
    )


def _calls_text(form: Form, calls: Sequence[Call]) -> str:
    texts = [
        name + form["after_name"] + _arguments_text(form, values) + form["after_arguments"]
        for name, values in calls
    ]
    return str(
        form["trigger"] + form["before_name"] + form.get("between", "").join(texts) + form["end"]
    )


def _agrees(form: Form, reply: _Replies, *calls: Call) -> bool:
    """Apart from white space, the digits that number the calls, and Python's quotes in a list."""

    def essence(text: str) -> str:
        return re.sub(r"\s|(?<=call0000)\d", "", text).replace("'", '"')

    return essence(_calls_text(form, calls)) == essence(reply(*calls))


def call_form(tokenizer: Any) -> Form:
    """The texts around the parts of a call. Raises unless they give what the template does."""
    reply = _Replies(tokenizer)
    start, rest = reply((_NAME, _TEXTS)).split(_NAME, 1)
    # It starts with a tag, such as <tool_call>, or else all of it must come before it is a call.
    tag = re.match(r"<[^<>]+>|\[\w+\]", start)
    trigger = tag[0] if tag and not _starts_other_text(tokenizer, tag[0]) else start
    form: Form = {"trigger": trigger, "before_name": start.removeprefix(trigger)}
    as_json = re.escape(json.dumps(_TEXTS)).replace("\\ ", r"\s*")
    if len(parts := re.split(as_json, rest)) == 2:
        form["after_name"], to_end = parts
    else:
        form["after_name"], form["pairs"], to_end = _pairs_form(reply)
    form |= {"after_arguments": to_end, "end": ""}

    with contextlib.suppress(Exception):  # Some templates allow only one call.
        two = [(_NAME, _TEXTS), (_OTHER_NAME, _TEXTS)]
        last = _TEXTS["beta_key"] + (form["pairs"]["after_value"] if "pairs" in form else '"}')
        to_next = _gaps(reply(*two), last, _OTHER_NAME)[1]
        shared = _common_start(to_next, to_end)
        several = form | {
            "after_arguments": shared,
            "between": to_next.removeprefix(shared),
            "end": to_end.removeprefix(shared),
        }
        if several["between"] and _agrees(several, reply, *two):
            form = several

    if not trigger or not _agrees(form, reply, (_OTHER_NAME, _MIXED)):
        raise ValueError(
            "its calls are more than fixed texts around JSON or around keys and values"
        )
    if "pairs" in form and not form["after_arguments"]:
        raise ValueError("nothing marks the end of a call")
    return form


def _starts_other_text(tokenizer: Any, tag: str) -> bool:
    """Whether the template has this tag in turns without a call too."""
    turns = [_QUESTION, {"role": "assistant", "content": _REPLY}, _QUESTION]
    return tag in _render(tokenizer, turns, None, replies=True)


def _with_token_ids(form: Form, tokenizer: Any) -> Form:
    """Each text becomes a list of strings and of special tokens, which decode to no text."""
    ids = {
        token.content: number
        for number, token in tokenizer.added_tokens_decoder.items()
        if token.special
    }
    spellings = "|".join(map(re.escape, sorted(ids, key=len, reverse=True))) or "(?!)"
    used: set[str] = set()

    def converted(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: converted(each) for key, each in value.items()}
        pieces = [piece for piece in re.split(f"({spellings})", value) if piece]
        used.update(ids.keys() & pieces)
        return [ids.get(piece, piece) for piece in pieces]

    result: Form = converted(form)
    if len(used) > _MAX_SPECIAL_TOKENS:
        raise ValueError("its calls have too many special tokens")
    return result
