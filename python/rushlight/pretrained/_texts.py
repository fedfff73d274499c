"""The texts that a language model's rounding is fitted to and judged on."""

import datetime
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from rushlight._errors import Error
from rushlight._generator import Generator
from rushlight._quantization import show_progress
from rushlight.pretrained import _samples
from rushlight.pretrained._task import SCORE, Request, Task, kl_floor

_LENGTH = 256
#: Enough to tell how a block of 1,024 inputs is correlated.
_WANTED_TOKENS = 4096
#: For a model that reads a token at a time, and so takes far longer.
_FEWEST_TOKENS = 1280
#: Of the user's.
_MOST_TEXTS = 64
#: Short calls keep a search for the layers that must stay precise quick.
_JUDGED_AT_ONCE = 64

#: Each is a text's first words, and a question to ask in their place if the model can chat.
_OPENINGS = (
    ("Once upon a time", "Tell me a story about a lighthouse."),
    ("The history of", ""),
    ("import os\nimport", ""),
    ("Problem 1.", "What is 17 times 24? Show each step."),
    ("In this paper, we", ""),
    ("Dear", "Write an email that asks for a day off."),
    ("Die", ""),
    ("#include <", "Write a function that sorts a list, and explain it."),
    ("Yesterday the", ""),
    ("Chapter 3\n\n", ""),
    ("La", "Explique pourquoi le ciel est bleu."),
    ("# Getting started\n", ""),
    ("How to", "Give me five tips for sleeping well."),
    ("\u6211\u4eec", ""),
    ('{"', "Describe three planets in JSON."),
    ("A", ""),
)

Text = list[int]


@dataclass(frozen=True)
class Reader:
    """The method that is given the texts."""

    name: str
    #: How many tokens it takes in a call.
    lengths: range
    context: int
    #: Whether a call can go on from another.
    continues: bool

    def calls(
        self, texts: list[Text], most: int = _LENGTH
    ) -> dict[str, list[tuple[Tensor, Tensor]]]:
        size = max(min(self.lengths[-1], most), self.lengths[0])
        end = min(self.context - 1, _LENGTH if self.continues else size)
        parts = [text[first : first + end] for text in texts for first in range(0, len(text), end)]
        pieces = [(part[at : at + size], at) for part in parts for at in range(0, len(part), size)]
        return {
            self.name: [
                (torch.tensor([piece]), torch.tensor(start))
                for piece, start in pieces
                if len(piece) in self.lengths
            ]
        }


def _users_passages(option: str, given: Any) -> list[str] | None:
    """None unless it is text. Of much text, passages from all over it."""
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        if path.suffix.lower() in (".npy", ".npz") or path.is_dir():
            return None
        try:
            given = [path.read_text(encoding="utf-8-sig")]
        except (OSError, UnicodeError) as error:
            raise Error(f"{option}: {path}: expected a file of UTF-8 text: {error}") from error
    if not (isinstance(given, list | tuple) and given and all(isinstance(x, str) for x in given)):
        return None
    size = 4 * _LENGTH  # About so many characters fill a text.
    passages = [text[at : at + size] for text in given for at in range(0, len(text), size)]
    if not (passages := list(filter(str.strip, passages))):
        raise Error(f"{option}: expected some text, found none")
    return passages[:: -(-len(passages) // _MOST_TEXTS)]


def _prompts(tokenizer: Any, can_chat: bool) -> Iterator[Text]:
    while True:
        for opening, question in _OPENINGS:
            if not (question and can_chat):
                yield tokenizer(opening)["input_ids"] or [0]
                continue
            yield tokenizer.apply_chat_template(
                [{"role": "user", "content": question}],
                add_generation_prompt=True,
                return_dict=False,
                # Some templates would put today's date in.
                strftime_now=datetime.date(2025, 1, 1).strftime,
            )


def _own_texts(task: Task, tokenizer: Any, tokens: int, length: int) -> list[Text]:
    """Sampled with fixed seeds from the model with plainly rounded weights, which is quickest."""
    plain = replace(
        task,
        methods={name: method for name, method in task.methods.items() if name != SCORE},
        settings={**task.settings, "sampling": {}, "speculates": False},
    )
    writer = Generator(plain.compiled(quantize="int4", min_snr=0, report=False))
    count = -(-tokens // length)
    texts = []
    for seed, whole in zip(
        range(count), _prompts(tokenizer, "problem" not in task.settings["chat"]), strict=False
    ):
        show_progress("Writing sample texts", seed, count)
        prompt = whole[: length // 2]
        reply = writer.generate(
            prompt,
            max_tokens=length - len(prompt),
            temperature=1,
            seed=seed,
            ignore_stop_tokens=True,
        )
        texts.append([*prompt, *reply.tokens])
    show_progress("Writing sample texts", count, count)
    return texts


def accuracy_options(
    request: Request, task: Task, tokenizer: Any, reader: Reader
) -> dict[str, Any]:
    options = request.options
    found: dict[str, Any] = kl_floor(request)

    def encoded(passages: list[str]) -> list[Text]:
        return [tokenizer(passage)["input_ids"][:_LENGTH] for passage in passages]

    for option, own in (("calibration", _samples.OTHER_TEXT), ("validation", _samples.TEXT)):
        given = options.get(option)
        passages = _users_passages(option, given)
        if passages or (given is None and request.wants_samples):
            texts = encoded(passages or [own])
            is_fitted = option == "calibration"
            wanted = _WANTED_TOKENS if reader.lengths[-1] > 1 else _FEWEST_TOKENS
            lacking = wanted - sum(map(len, texts))
            if is_fitted and lacking > 0 and request.schemes & {"int4", "int4-weights", "auto"}:
                texts += _own_texts(task, tokenizer, lacking, min(_LENGTH, reader.context - 1))
            found[option] = reader.calls(texts, _LENGTH if is_fitted else _JUDGED_AT_ONCE)
        elif "prefill" in task.methods and not isinstance(
            given, Mapping | str | os.PathLike | None
        ):
            found[option] = {reader.name: given}
    # Each method has ranges of its own.
    if request.is_static and reader.name == "prefill" and "calibration" in found:
        step = replace(reader, name="step", lengths=range(1, 2), continues=True)
        found["calibration"] |= step.calls(encoded([_samples.OTHER_TEXT]))
    return found
