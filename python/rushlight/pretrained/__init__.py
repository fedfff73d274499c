"""Compiles Hugging Face models, with all that their task needs. Needs torch and transformers.

>>> rushlight.pretrained.export("openai/whisper-tiny").save("whisper.rush")
"""

from __future__ import annotations

import contextlib
import gc
import json
import logging
import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from rushlight._compile import compile
from rushlight._errors import Error, PathLike
from rushlight._program import Program

if TYPE_CHECKING:
    from rushlight.pretrained._task import Task

__all__ = ["export"]

#: In nats. A small model's sound 4-bit weights reach about half of this.
_MAX_KL = 1.0


@contextlib.contextmanager
def _unlogged() -> Iterator[None]:
    """torch logs warnings as it is imported, and a trace that fails logs its graph."""
    disabled = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(disabled)


@_unlogged()
def export(
    model: PathLike,
    *,
    context: int | None = None,
    cache: str | None = None,
    ignore_unsupported_settings: bool = False,
    **options: Any,
) -> Program:
    """Compiles a language model, a speech recogniser, an image classifier or a text encoder.

    Args:
        model: A name on the Hugging Face hub, or a folder that `save_pretrained` wrote.
        context: How many tokens a language model can hold. By default its own, up to 32,768.
        cache: "fp32" or "fp16", for the keys and values. By default fp16 if the weights are small.
        ignore_unsupported_settings: Goes on without the checkpoint's generation settings that
            cannot be applied, such as beam search. By default they are refused.
        options: As for `rushlight.compile`.
    """
    try:
        from rushlight.pretrained import _architectures, _task
    except ImportError as error:
        raise Error(f"{error}; install it with: pip install 'rushlight[export]'") from error

    scheme, precision = options.get("quantize"), options.get("precision")
    is_exact = scheme in (None, "none") and precision in (None, "fp32")
    cache = cache or ("fp32" if is_exact else "fp16")
    with tempfile.TemporaryDirectory(prefix="rushlight-") as folder, warnings.catch_warnings():
        request = _task.Request(
            os.fspath(model),
            context,
            cache,
            rounds_weights=not is_exact,
            ignores_unsupported_settings=ignore_unsupported_settings,
            folder=folder,
        )
        # torch says these of any LSTM, whose list of weights it rebuilds while tracing.
        warnings.filterwarnings(
            "ignore", "The tensor attributes .*_flat_weights|No complete tensor"
        )
        try:
            task = _architectures.task_for(request)
            gc.collect()  # The model is in cycles, and may hold weights that it has converted.
            attachments = {"task.json": json.dumps(task.settings).encode()}
            if task.tokenizer is not None:
                attachments["tokenizer.json"] = task.tokenizer.encode()
            attachments |= options.pop("attachments", None) or {}
            # The inputs that a method was traced with say little of what each layer costs.
            options.setdefault("report", options.get("calibration") is not None)
            if not is_exact or options.get("overrides"):
                options = _with_floor(options, task)
            methods: Any = task.methods  # They may hold a kind of source that is not public.
            return compile(methods, share_state=True, attachments=attachments, **options)
        except Error as error:
            raise Error(f"{request.name}: {error}") from error


def _with_floor(options: dict[str, Any], task: Task) -> dict[str, Any]:
    """Adds what the outputs are judged by, and on, where the options do not say."""
    given = {key: value for key, value in options.items() if value is not None}
    is_speech = task.settings["task"] == "speech recognition"
    if is_speech and not given.keys() & {"calibration", "min_snr", "max_kl"}:
        # Its methods are traced on zeros, whose noise says nothing of that on speech.
        message = "what quantizing costs a speech model is checked only on calibration data"
        warnings.warn(message, stacklevel=3)
        return {"min_snr": 0, **given}
    if task.text is None:
        return given
    samples = given.get("calibration", {})
    if "prefill" in task.text and not isinstance(samples, Mapping | str | os.PathLike):
        given["calibration"] = {**task.text, "prefill": samples}
    floor = {} if given.get("min_snr") else {"max_kl": _MAX_KL}
    # So short a text is enough to measure by, but not to take fixed ranges from.
    needs_no_text = given.get("quantize") == "int8" or given.get("min_snr") == 0
    data = {} if needs_no_text else {"calibration": task.text}
    return {**data, **floor, **given}
