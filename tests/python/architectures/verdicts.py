"""Exports one architecture, and compares its greedy tokens with those of transformers."""

import enum
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers

import rushlight
from architectures.configs import small_config
from harness import checkpoints

PROMPT_LENGTHS = (3, 40, 300)
NEW_TOKENS = 8


class Outcome(enum.Enum):
    MATCHES = "matches"
    REFUSED = "refused"
    WRONG = "wrong"
    DOES_NOT_RUN = "does not run"  # In transformers, as this suite sets it up.


@torch.no_grad()
def saved_model(folder: Path, kind: str, dtype: torch.dtype = torch.float32, **changes: Any) -> Any:
    """Saves a checkpoint, and gives the float32 model that transformers loads from it."""
    torch.manual_seed(0)
    config = small_config(kind, **changes)
    # A model that also sees images is published whole.
    sees = (
        "text_config" in config.sub_configs
        and type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    )
    maker = transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
    model = maker.from_config(config)
    # As they start out, many gates are shut, and a model says one token whatever came before.
    for parameter in model.parameters():
        if parameter.is_floating_point():
            parameter += torch.randn_like(parameter) * 0.15
    model.generation_config = transformers.GenerationConfig()
    model.to(dtype).save_pretrained(folder)
    checkpoints.text_tokenizer().save_pretrained(folder)
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


def prompt_of(length: int) -> list[int]:
    return torch.randint(
        3, 390, (length,), generator=torch.Generator().manual_seed(length)
    ).tolist()


def greedy(model: Any, prompt: list[int], count: int = NEW_TOKENS) -> list[int]:
    tokens = torch.tensor([prompt])
    mask = torch.ones_like(tokens)
    whole = model.generate(
        tokens,
        attention_mask=mask,
        max_new_tokens=count,
        eos_token_id=-1,
        pad_token_id=0,
        use_cache=True,
    )
    return whole[0, len(prompt) :].tolist()


def ours(generator: rushlight.Generator, prompt: list[int], count: int = NEW_TOKENS) -> list[int]:
    return generator.generate(prompt, max_tokens=count, ignore_stop_tokens=True).tokens


def _first_line(error: object) -> str:
    return " ".join(str(error).split())[:400]


def judge(kind: str) -> tuple[Outcome, str]:
    """The outcome, with its reason or with what the export warned of."""
    prompts = [prompt_of(length) for length in PROMPT_LENGTHS]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("ignore")
        try:
            model = saved_model(Path(folder), kind)
            expected = [greedy(model, prompt) for prompt in prompts]
        except Exception as error:
            return Outcome.DOES_NOT_RUN, f"{type(error).__name__}: {_first_line(error)}"
        warnings.simplefilter("always", UserWarning)
        try:
            generator = rushlight.Generator(rushlight.pretrained.export(folder), threads=1)
            for prompt, wanted in zip(prompts, expected, strict=True):
                if (found := ours(generator, prompt)) != wanted:
                    return Outcome.WRONG, f"after {len(prompt)} tokens: {found}, not {wanted}"
        except rushlight.Error as error:
            return Outcome.REFUSED, _first_line(str(error).replace(f"{folder}: ", ""))
    return Outcome.MATCHES, "; ".join(_first_line(note.message) for note in notes)
