"""What the exporters of all architectures share."""

import contextlib
import inspect
import io
import itertools
import json
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.export import ExportedProgram

from rushlight._compile import compile
from rushlight._errors import Error
from rushlight._export import checked_export
from rushlight._job import WithTensors
from rushlight._program import Program

CACHE_DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "int8": torch.int8}
#: The method that gives the logits after each token of a text.
SCORE = "_score"


@dataclass(frozen=True)
class Request:
    name: str
    context: int | None
    cache: str
    #: For `rushlight.compile`, without any that is None.
    options: Mapping[str, Any]
    ignores_unsupported_settings: bool
    #: For files that are needed until compiling ends.
    folder: str
    beams: int | None = None
    source_language: str | None = None
    target_language: str | None = None

    def __post_init__(self) -> None:
        if self.cache not in CACHE_DTYPES:
            raise Error(f"cache: expected 'fp32', 'fp16' or 'int8', found {self.cache!r}")
        if self.context is not None and not (isinstance(self.context, int) and self.context >= 8):
            raise Error(f"context: expected a number of tokens from 8 on, found {self.context!r}")
        if self.beams is not None and not (isinstance(self.beams, int) and self.beams >= 1):
            raise Error(f"beams: expected a number from 1 on, found {self.beams!r}")

    @property
    def schemes(self) -> set[str]:
        return schemes_in(self.options)

    @property
    def is_static(self) -> bool:
        """Whether some layer takes fixed ranges from the calibration data."""
        return "int8" in self.schemes

    @property
    def wants_samples(self) -> bool:
        """Whether to make some. Ours will do to fit and to judge by, but not to take ranges."""
        return bool(self.schemes) and not self.is_static and self.options.get("min_snr") != 0

    def with_users_samples(
        self, calibration: dict[str, Any], validation: dict[str, Any]
    ) -> dict[str, Any]:
        """The user's calibration data adds to ours, by method. Validation data replaces ours."""
        given = self.options.get("calibration", {})
        return {
            "calibration": {**calibration, **given} if isinstance(given, Mapping) else given,
            "validation": self.options.get("validation", validation),
        }


def schemes_in(options: Mapping[str, Any]) -> set[str]:
    """Those that some weights may be rounded to."""
    overrides = options.get("overrides")
    named = [options.get("quantize"), options.get("precision")]
    named += overrides.values() if isinstance(overrides, Mapping) else ()
    return {name for name in named if isinstance(name, str)} - {"none", "fp32"}


@dataclass(frozen=True)
class Task:
    methods: Mapping[str, ExportedProgram | WithTensors]
    #: docs/format.md lists them.
    settings: dict[str, Any]
    #: The text of a tokenizer.json.
    tokenizer: str | None = None
    #: If weights are rounded, it gives the options that say what to fit them to and judge them on.
    accuracy_options: Callable[[], dict[str, Any]] = dict

    def compiled(self, **options: Any) -> Program:
        attachments = {"task.json": json.dumps(self.settings).encode()}
        if self.tokenizer is not None:
            attachments["tokenizer.json"] = self.tokenizer.encode()
        attachments |= options.pop("attachments", {})
        methods: Any = self.methods  # They may hold a kind of source that is not public.
        return compile(methods, share_state=True, attachments=attachments, **options)


def kl_floor(request: Request) -> dict[str, float]:
    """For a model whose outputs are logits, unless the request has a figure of its own."""
    # In nats. A small model's plainly rounded 4-bit weights reach about half of this.
    return {} if request.options.get("min_snr") else {"max_kl": request.options.get("max_kl", 1.0)}


class Method(nn.Module):
    """Calls `function` with its parts, which alone are saved with it, and then its inputs."""

    def __init__(self, function: Callable[..., Any], **parts: nn.Module) -> None:
        super().__init__()
        self._function = function
        for name, part in parts.items():
            self.add_module(name, part)
        self.eval()

    def forward(self, **inputs: Tensor) -> Any:
        return self._function(**self._modules, **inputs)


@contextlib.contextmanager
def explained(what: str) -> Iterator[None]:
    """Turns whatever torch or transformers raises into an Error."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        reason = str(error).strip().split("\n\n")[0] or type(error).__name__
        raise Error(f"{what}: {reason}") from error


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Hides what torch and transformers warn of, and the graphs that a failed trace prints."""
    with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
        warnings.simplefilter("ignore")
        yield


def traced(
    module: nn.Module, inputs: dict[str, Tensor], dynamic: dict[str, dict[int, Any]] | None = None
) -> ExportedProgram:
    """`dynamic` has a torch.export.Dim for each dimension that may vary, by input."""
    # What is passed by position can later be passed either way.
    keywords = dict(inputs)
    leading = itertools.takewhile(inputs.__contains__, inspect.signature(module.forward).parameters)
    positional = tuple(keywords.pop(name) for name in leading)
    shapes = torch.export.ShapesCollection()  # type: ignore[no-untyped-call]
    for name, dims in (dynamic or {}).items():
        shapes[inputs[name]] = dims
    with explained("torch.export failed"), torch.no_grad():
        return checked_export(module, positional, keywords, shapes)


def load_model(loader: Any, name: str | None, optional: str | None = None, **given: Any) -> Any:
    """In float32. The submodule `optional` is dropped if the checkpoint lacks it."""
    with explained("cannot load its weights"):
        model, found = loader.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False, **given
        )
    missing = sorted(found["missing_keys"])
    if optional and missing and all(key.startswith(f"{optional}.") for key in missing):
        setattr(model, optional, None)
    elif missing:  # transformers has made them up at random.
        raise Error(f"the checkpoint lacks {len(missing)} of its weights, such as {missing[0]}")
    return model.eval().requires_grad_(False)


def labels_of(config: Any) -> list[str]:
    return [name for _, name in sorted(config.id2label.items())]


def load_tokenizer(name: str) -> tuple[Any, str]:
    """transformers' own, and its tokenizer.json."""
    with explained("cannot load its tokenizer"):
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if backend is None:
        raise Error(f"its tokenizer, {type(tokenizer).__name__}, has no tokenizer.json form")
    # Where it finds no files, transformers makes a tokenizer that knows only special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
        raise Error(f"expected a tokenizer, such as {os.path.join(name, 'tokenizer.json')}")
    return tokenizer, backend.to_str()
