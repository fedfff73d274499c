from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

VERSION: str

#: The call structure; each input's name, dtype and whether it is mutated; the outputs' dtypes.
Signature: TypeAlias = tuple[str, list[tuple[str, str, bool]], list[str]]

class Image:
    """The bytes of a .rush file, which depend on no other file."""

    @staticmethod
    def from_bytes(contents: bytes, /) -> Image: ...
    def to_bytes(self) -> bytes: ...
    def save(self, path: str, /) -> None: ...

class Quantization:
    """As in rushlight/quantization.h."""

    def __init__(
        self,
        scheme: str,
        precision: str,
        group_size: int,
        per_channel: bool,
        observer: str,
        overrides: list[tuple[str, str]],
        min_snr: float | None,
        report: bool,
    ) -> None: ...

class Options:
    """As in rushlight/compiler.h."""

    def __init__(
        self,
        backend: str,
        fallback: bool,
        optimize: bool,
        share_state: bool,
        quantization: Quantization,
        gpu_storage: str,
    ) -> None: ...

def compile(
    archives: Sequence[tuple[str, str, str]],
    options: Options,
    calibration: Callable[[str, Signature], str | Iterator[list[Any]]] | None,
    progress: Callable[[str, int, int], None],
    spill: str | None,
) -> tuple[Image, tuple[str, str] | None]:
    """Gives the image, and the report, if there is one, as JSON and as text.

    Each archive is a method's name, a path, and what to call that path in messages. For a method,
    `calibration` gives a path, or the inputs of each sample as Model.run takes them.
    Given `spill`, the image is written there and mapped, and the file may then be deleted.
    """

def progress_bar(stage: str, done: int, total: int, /) -> str: ...
def op_rows() -> list[tuple[str, bool, bool]]:
    """Each row of the compiler's op table: its schema, and if it takes real and complex tensors."""

def has_op(target: str, /) -> bool:
    """Whether a row translates an op, such as "aten.add_.Tensor", for real tensors."""

class Model:
    def __init__(self, source: Image | str, threads: int, isa: str, device: str, /) -> None: ...
    def run(self, method: int, inputs: list[Any], /) -> list[NDArray[Any]]:
        """Returns new arrays; bfloat16 comes as its bits, in int16.

        The caller vouches for each input's dtype. An input is an array whose strides are whole
        elements, or a tuple of an address, sizes, strides in elements, and the memory's owner.
        """
    def reset(self) -> None: ...
    def method_names(self) -> list[str]: ...
    def find_method(self, name: str | None) -> int:
        """None finds the default method."""
    def signature(self, method: int, /) -> Signature: ...
    def inspect(self) -> str: ...
    def threads(self) -> int: ...
    def isa(self) -> str: ...
    def device(self) -> str: ...
