"""Compiles PyTorch programs to one file that runs without PyTorch.

>>> rushlight.compile(module, example_args).save("model.rush")
>>> model = rushlight.load("model.rush")
>>> outputs = model(*args)
"""

from rushlight import pretrained
from rushlight._classifier import Classifier, LabelScore
from rushlight._compile import compile
from rushlight._embedder import Embedder
from rushlight._errors import Error, UnsupportedOpsError
from rushlight._generator import GenerateOptions, Generation, Generator
from rushlight._messages import ToolCall
from rushlight._model import Method, Model, load
from rushlight._native import VERSION as _VERSION
from rushlight._program import Program
from rushlight._report import Report
from rushlight._results import Record
from rushlight._tokenizer import Tokenizer
from rushlight._transcriber import DamagedAudioError, TimedText, Transcriber, Transcript
from rushlight._verify import Verification, verify

__version__ = _VERSION

__all__ = [
    "Classifier",
    "DamagedAudioError",
    "Embedder",
    "Error",
    "GenerateOptions",
    "Generation",
    "Generator",
    "LabelScore",
    "Method",
    "Model",
    "Program",
    "Record",
    "Report",
    "TimedText",
    "Tokenizer",
    "ToolCall",
    "Transcriber",
    "Transcript",
    "UnsupportedOpsError",
    "Verification",
    "__version__",
    "compile",
    "load",
    "pretrained",
    "verify",
]
