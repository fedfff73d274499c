"""Text generation."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, TypedDict, Unpack

from rushlight import _native
from rushlight._errors import Error, PathLike, checked_integer, describe
from rushlight._messages import ToolCall, json_text, message_fields
from rushlight._model import load_options
from rushlight._program import Program, source_of
from rushlight._tokenizer import Tokenizer, checked_tokens, encoded


class GenerateOptions(TypedDict, total=False):
    """What is left out is as the model's authors set it. rushlight/generator.h explains each."""

    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    repetition_penalty: float | None
    min_p: float | None
    no_repeat_ngram_size: int | None
    #: These three may also be JSON text.
    json_schema: Mapping[str, Any] | str | None
    tools: Sequence[Mapping[str, Any]] | str | None
    template_variables: Mapping[str, Any] | str | None
    tool_choice: str | None
    seed: int | None
    stop: str | Iterable[str] | None
    ignore_stop_tokens: bool
    speculation: bool
    #: Gets the text as it comes. Returning False ends it.
    on_text: Callable[[str], object] | None


@dataclass(frozen=True)
class Generation:
    #: Without the prompt.
    text: str
    tokens: list[int]
    #: "stop token", "stop text", "max tokens", "context full" or "cancelled".
    ending: str
    prompt_tokens: int
    prefill_seconds: float
    decode_seconds: float
    #: How many of `tokens` had been guessed, and so needed no call of their own.
    guessed_tokens: int = 0
    tool_calls: list[ToolCall] = field(default_factory=list)

    def __str__(self) -> str:
        return self.text


def _native_options(options: Mapping[str, Any]) -> _native.GenerateOptions:
    result = _native.GenerateOptions()
    for name, value in options.items():
        if name not in GenerateOptions.__annotations__:
            raise Error(
                f"expected options among {list(GenerateOptions.__annotations__)}, found '{name}'"
            )
        if value is None or name == "on_text":
            continue
        if name in ("max_tokens", "top_k", "no_repeat_ngram_size"):
            value = checked_integer(name, value)
        elif name in ("json_schema", "tools", "template_variables"):
            value = json_text(name, value)
        elif name == "tool_choice":
            value = encoded(name, value).decode(errors="replace")
        elif name == "seed":
            value = checked_integer(name, value) % 2**64
        elif name == "stop":
            is_several = isinstance(value, Iterable) and not isinstance(value, str)
            value = [
                encoded(name, text).decode(errors="replace")
                for text in (value if is_several else [value])
            ]
        elif name in ("ignore_stop_tokens", "speculation"):
            value = bool(value)
        elif isinstance(value, Real):
            value = float(value)
        else:
            raise Error(f"{name}: expected a number, found {describe(value)}")
        setattr(result, name, value)
    return result


class Generator:
    """A language model that `rushlight-export` wrote. Threads may share one: they take turns."""

    __module__ = "rushlight"

    def __init__(
        self,
        source: PathLike | Program,
        *,
        threads: int | None = None,
        isa: str | None = None,
        device: int | str | None = None,
        verify: bool | None = None,
    ) -> None:
        self._native = _native.Generator(
            source_of(source), load_options(threads, isa, device, verify)
        )
        self.tokenizer = Tokenizer(self._native.tokenizer())
        #: How many tokens a prompt and its continuation may have together.
        self.context = self._native.context()

    def generate(
        self, prompt: str | Iterable[int], **options: Unpack[GenerateOptions]
    ) -> Generation:
        """Continues a text or a list of tokens, or answers it if the model has an encoder."""
        given = encoded("the prompt", prompt) if isinstance(prompt, str) else checked_tokens(prompt)
        return self._run(self._native.generate, given, options)

    def chat(
        self, messages: str | Iterable[Mapping[str, Any]], **options: Unpack[GenerateOptions]
    ) -> Generation:
        """Replies to the user's message, or to a list of `{"role": ..., "content": ...}`.

        A message may have "tool_calls", in our form or OpenAI's, or a "tool_call_id".
        """
        listed = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        try:
            fields = [message_fields(message) for message in listed]
        except (KeyError, TypeError, AttributeError):
            raise Error("expected a list of messages, each with a 'role' and a 'content'") from None
        return self._run(self._native.chat, fields, options)

    def _run(
        self, function: Callable[..., str], prompt: Any, options: GenerateOptions
    ) -> Generation:
        result = json.loads(function(prompt, _native_options(options), options.get("on_text")))
        calls = [ToolCall(**call) for call in result.pop("tool_calls")]
        return Generation(**result, tool_calls=calls)
