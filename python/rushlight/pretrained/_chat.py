"""Reduces a chat template, which is a program, to the text around each role's messages."""

import datetime
import json
import re
import warnings
from collections.abc import Callable
from typing import Any

import jinja2

from rushlight import _native

Messages = list[tuple[str, str]]

_MARK = "RUSHLIGHTMARK"
_ROLES = ("system", "user", "assistant")
_SAMPLES = {
    "system": " Be brief.\n",
    "user": "\nIs 2 > 1?\n\nSay why. ",
    "assistant": " <think>\nIt is.\n</think>\n\nYes: 2 = 1 + 1.\n",
}
#: They differ in every field, and the second starts a year.
_TIMES = (datetime.datetime(2024, 7, 26, 15, 41, 9), datetime.datetime(2031, 1, 1))


class _Template:
    """Renders a tokenizer's template, with a placeholder for each date that it asks for."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        #: strftime's format for each placeholder.
        self.dates: dict[str, str] = {}
        tokens = jinja2.Environment().lexer.tokenize(tokenizer.get_chat_template())
        #: The texts that it may write, or look for in a message.
        self.literals = {token.value for token in tokens if token.type in ("string", "data")}

    def render(
        self, messages: Messages, replies: bool = True, clock: Callable[[str], str] | None = None
    ) -> str:
        return str(
            self._tokenizer.apply_chat_template(
                [{"role": role, "content": content} for role, content in messages],
                tokenize=False,
                add_generation_prompt=replies,
                strftime_now=clock or self._placeholder,
            )
        )

    def _placeholder(self, date_format: str) -> str:
        name = f"<RUSHLIGHTDATE{date_format.encode().hex().upper()}>"
        self.dates[name] = date_format
        return name


def chat_format(tokenizer: Any) -> dict[str, Any]:
    """The "chat" of a file's settings."""
    if not tokenizer.chat_template:
        return {"problem": "it has no chat template"}
    try:
        template = _Template(tokenizer)
        found = _derive(template)
        _check(template, found)
    except Exception as error:  # A template may raise anything.
        problem = f"its chat template is more than a prefix and a suffix for each role ({error})"
        warnings.warn(f"--chat will not work, since {problem}", stacklevel=2)
        return {"problem": problem}
    for role, texts in _exceptions(template, found).items():
        found[role]["refuses"] = sorted(texts)
    written = "\n".join(template.literals)
    markers = sorted(token for token in tokenizer.get_added_vocab() if token in written)
    return found | {"markers": markers, "dates": template.dates}


def _gaps(template: _Template, *roles: str, replies: bool = True) -> list[str]:
    """The text before, between and after the messages."""
    gaps = template.render([(role, _MARK) for role in roles], replies).split(_MARK)
    if len(gaps) != len(roles) + 1:
        raise ValueError("it drops or repeats a message")
    return gaps


def _derive(template: _Template) -> dict[str, Any]:
    opening, to_assistant, to_user, ending = _gaps(template, "user", "assistant", "user")

    def suffix(roles: tuple[str, ...], *following: str) -> str:
        closing = _gaps(template, *roles, replies=False)[-1]
        return closing if all(text.startswith(closing) for text in following) else ""

    after_user = suffix(("user",), to_assistant, ending)
    after_assistant = suffix(("user", "assistant"), to_user)
    roles: dict[str, dict[str, Any]] = {
        "user": {"prefix": to_user.removeprefix(after_assistant), "suffix": after_user},
        "assistant": {"prefix": to_assistant.removeprefix(after_user), "suffix": after_assistant},
    }
    try:
        before, after, _ = _gaps(template, "system", "user")
        roles["system"] = {"prefix": before, "suffix": after}
    except Exception:  # Some templates refuse a system message, and some leave it out.
        pass

    order = [role for role in (*_ROLES, "user") if role in roles]
    padded = template.render([(role, f" {_MARK}{role}\t") for role in order])
    for role, entry in roles.items():
        entry["trims"] = re.search(f"{_MARK}{role}\t", padded) is None
    # Models that reason aloud are not shown their earlier reasoning.
    turn = template.render(
        [("user", "?"), ("assistant", f"<think>{_MARK}</think>\n\n\n!"), ("user", "?")]
    )
    if _MARK not in turn:
        roles["assistant"]["drops"] = r"\A[\s\S]*</think>" + ("" if "\n\n\n!" in turn else r"\n*")
    return {
        "opening": opening,
        **roles,
        "reply": ending.removeprefix(after_user),
        "closing": _gaps(template, "user", "assistant", replies=False)[-1],
    }


def _check(template: _Template, found: dict[str, Any]) -> None:
    """Raises ValueError unless the format gives what the template does, on any day."""
    for turns in range(3):
        for first in ([], ["system"]) if "system" in found else ([],):
            roles = [*first, *["user", "assistant"] * turns, "user"]
            messages = [(role, _SAMPLES[role]) for role in roles]
            for time in _TIMES:
                prompt = _native.format_chat(json.dumps(found), messages)
                for placeholder, date_format in template.dates.items():
                    prompt = prompt.replace(placeholder, time.strftime(date_format))
                if prompt != template.render(messages, clock=time.strftime):
                    raise ValueError(f"it differs for messages from {', '.join(roles)}")


def _exceptions(template: _Template, found: dict[str, Any]) -> dict[str, set[str]]:
    """For each role, the texts that make the template depart from the format, such as "/no_think".

    The empty text stands for an empty message.
    """
    described = json.dumps(found)
    roles = [role for role in (*_ROLES, "user") if role in found]
    exceptions: dict[str, set[str]] = {}
    for text in {"", *(literal.strip() for literal in template.literals)}:
        for at, role in enumerate(roles):
            messages = [(each, "Hello.") for each in roles]
            # Where the text up to a tag is dropped, some must be left.
            rest = " again" if "drops" in found[role] else ""
            messages[at] = (role, text and f"{text} and {text}{rest}")
            try:
                fits = _native.format_chat(described, messages) == template.render(messages)
            except Exception:
                fits = False
            if not fits:
                exceptions.setdefault(role, set()).add(text)
    return exceptions
