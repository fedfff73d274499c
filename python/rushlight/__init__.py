"""Compiles PyTorch programs to one file that runs without PyTorch.

>>> rushlight.compile(module, example_args).save("model.rush")
>>> model = rushlight.load("model.rush")
>>> outputs = model(*args)
"""

from rushlight._compile import compile
from rushlight._errors import Error, UnsupportedOpsError
from rushlight._model import Method, Model, load
from rushlight._native import VERSION as _VERSION
from rushlight._program import Program
from rushlight._report import Report
from rushlight._results import Record

__version__ = _VERSION

__all__ = [
    "Error",
    "Method",
    "Model",
    "Program",
    "Record",
    "Report",
    "UnsupportedOpsError",
    "__version__",
    "compile",
    "load",
]
