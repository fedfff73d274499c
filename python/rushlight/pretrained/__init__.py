"""Compiles Hugging Face models, with all that their task needs. Needs torch and transformers.

>>> rushlight.pretrained.export("openai/whisper-tiny").save("whisper.rush")
"""

from __future__ import annotations

import contextlib
import gc
import logging
import os
import tempfile
import warnings
from collections.abc import Iterator
from typing import Any

from rushlight._errors import Error, PathLike
from rushlight._program import Program

__all__ = ["export"]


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
    beams: int | None = None,
    source_language: str | None = None,
    target_language: str | None = None,
    ignore_unsupported_settings: bool = False,
    **options: Any,
) -> Program:
    """Compiles a language model, a speech recogniser, an image model or a text encoder.

    Args:
        model: A name on the Hugging Face hub, or a folder that `save_pretrained` wrote.
        context: How many tokens a language model can hold. By default its own, up to 32,768.
        cache: "fp32", "fp16" or "int8", for keys and values. By default fp16 if weights are small.
        beams: How many an encoder-decoder model searches with. By default its own number.
        source_language: For a multilingual translation model, a token such as "eng_Latn".
        target_language: The same, for its answers.
        ignore_unsupported_settings: Goes on without the checkpoint's generation settings that
            cannot be applied, such as contrastive search. By default they are refused.
        options: As for `rushlight.compile`. A language model's `calibration` and `validation` may
            also be text: the path of a file, or a list of strings.
    """
    try:
        from rushlight.pretrained import _architectures, _task
    except ImportError as error:
        raise Error(f"{error}; install it with: pip install 'rushlight[export]'") from error

    options = {key: value for key, value in options.items() if value is not None}
    is_exact = not _task.schemes_in({**options, "overrides": None})
    cache = cache or ("fp32" if is_exact else "fp16")
    with tempfile.TemporaryDirectory(prefix="rushlight-") as folder, warnings.catch_warnings():
        request = _task.Request(
            os.fspath(model),
            context,
            cache,
            options=options,
            ignores_unsupported_settings=ignore_unsupported_settings,
            folder=folder,
            beams=beams,
            source_language=source_language,
            target_language=target_language,
        )
        # torch says these of any LSTM, whose list of weights it rebuilds while tracing.
        warnings.filterwarnings(
            "ignore", "The tensor attributes .*_flat_weights|No complete tensor"
        )
        try:
            task = _architectures.task_for(request)
            gc.collect()  # The model is in cycles, and may hold weights that it has converted.
            accuracy = task.accuracy_options() if request.schemes else {}
            # The inputs that a method was traced with say little of what each layer costs.
            has_samples = "calibration" in options.keys() - accuracy.keys()
            return task.compiled(**{"report": has_samples} | options | accuracy)
        except Error as error:
            raise Error(f"{request.name}: {error}") from error
