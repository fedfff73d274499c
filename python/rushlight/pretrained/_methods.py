"""Finds the fastest way of reading tokens that gives a language model's own results."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch

from rushlight._errors import Error
from rushlight._quantization import show_progress
from rushlight.pretrained._causal import CausalModel
from rushlight.pretrained._self_check import SelfCheck
from rushlight.pretrained._steps import Step, Tracer
from rushlight.pretrained._task import explained, quiet

_STAGE, _PARTS = "Tracing and checking", 5


@dataclass(frozen=True)
class Methods:
    tracer: Tracer
    #: By name. The last takes a single token.
    steps: dict[str, Step]
    reads_prompts_whole: bool = False
    #: What the user should hear of.
    note: str = ""


def _fault_of(work: Callable[[], object]) -> str:
    """Why it failed, or "" if it did not."""
    try:
        with quiet():
            work()
    except Error as error:
        return str(error).partition("\n")[0]
    return ""


def _for_prompts(tracer: Tracer) -> Methods:
    check = SelfCheck(tracer)
    steps: dict[str, Step] = {}
    fault = _fault_of(lambda: steps.update(prefill=tracer.many_tokens()))
    many = steps.get("prefill")
    show_progress(_STAGE, 2, _PARTS)
    # A recurrent layer has other code for a single token, which is far quicker.
    is_enough = many is not None and 1 in many.lengths and not tracer.layout.replaced
    if many is not None and is_enough and not _fault_of(lambda: check.check_prompt([many])):
        return Methods(tracer, {"step": many})
    with quiet():
        one = steps["step"] = tracer.one_token()
    show_progress(_STAGE, 3, _PARTS)
    if many is not None:
        if not (fault := _fault_of(lambda: check.check_prompt([many, one]))):
            return Methods(tracer, steps)
        takes_any_prompt = 2 in many.lengths and tracer.context - 1 in many.lengths
        if takes_any_prompt and not _fault_of(
            lambda: check.check_prompt([many, one], is_whole=True)
        ):
            return Methods(tracer, steps, reads_prompts_whole=True)
    with quiet():
        check.check_prompt([one])
    note = f"a prompt will be read a token at a time. With more tokens, {fault}"
    return Methods(tracer, {"step": one}, note=note)


def _first_wrong_window(methods: Methods) -> tuple[int, str] | None:
    """The window, and what went wrong past it."""
    check, steps = SelfCheck(methods.tracer), list(methods.steps.values())
    for window in methods.tracer.layout.windows:
        if fault := _fault_of(partial(check.check_window, steps, window)):
            return window, fault
    return None


def scoring_method(methods: Methods) -> Step | None:
    """It gives logits after each of its tokens. None if the model reads only one in a call."""
    found: list[Step] = []
    if next(iter(methods.steps.values())).lengths[-1] > 1:
        _fault_of(lambda: found.append(methods.tracer.many_tokens(scores_all=True)))
    return found[0] if found else None


def checked_methods(
    model: CausalModel, context: int, dtype: torch.dtype, *, may_shorten: bool
) -> Methods:
    """Raises Error if there is no such way. Keys and values are held in `dtype`."""
    if dtype == torch.int8:  # Its rounding would hide what the checks look for.
        exact = checked_methods(model, context, torch.float16, may_shorten=may_shorten)
        tracer = Tracer(model, exact.tracer.layout, exact.tracer.context, dtype)
        with quiet():
            steps = {
                name: tracer.many_tokens() if step.lengths[-1] > 1 else tracer.one_token()
                for name, step in exact.steps.items()
            }
        return replace(exact, tracer=tracer, steps=steps)
    show_progress(_STAGE, 0, _PARTS)
    with quiet(), explained("it does not run"):
        layout = model.cache_layout()
    show_progress(_STAGE, 1, _PARTS)
    methods = _for_prompts(Tracer(model, layout, context, dtype))
    show_progress(_STAGE, 4, _PARTS)
    notes = []
    if wrong := _first_wrong_window(methods):
        window, cause = wrong
        if not may_shorten:
            raise Error(f"{cause}; choose a context of at most {window}")
        notes.append(f"the context is {window} tokens, since {cause}")
        methods = _for_prompts(Tracer(model, layout, window, dtype))
    show_progress(_STAGE, _PARTS, _PARTS)
    for note in filter(None, (*notes, methods.note)):
        warnings.warn(note, stacklevel=2)
    return methods
