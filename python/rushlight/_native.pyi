from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

VERSION: str

#: The call structure; each input's name, dtype and whether it is mutated; the outputs' dtypes.
Signature: TypeAlias = tuple[str, list[tuple[str, str, bool]], list[str]]
_Samples: TypeAlias = Callable[[str, Signature], str | Iterator[list[Any]]]
#: Each takes a CustomCall's arguments, inputs, integers, reals and outputs, and fills those.
_Kernels: TypeAlias = dict[str, Callable[..., Callable[..., None]]]
_Difference: TypeAlias = tuple[bool, float, float, bool, float]
#: The threads, instruction set, device, verify and seed of rushlight/model.h's ModelOptions.
LoadOptions: TypeAlias = tuple[int, str, str, bool | None, int | None]
_Archive: TypeAlias = tuple[str, str, str, dict[str, tuple[str | None, int, str, list[int]]]]

class Image:
    """The bytes of a .rush file, which depend on no other file."""

    @staticmethod
    def from_bytes(contents: bytes, /) -> Image: ...
    def to_bytes(self) -> bytes: ...
    def save(self, path: str, /) -> None: ...

class Compiled:
    """It maps the files that it was made from."""

    def notes(self) -> list[str]: ...
    def save(self, path: str, /) -> None: ...

class Options:
    """As in rushlight/compiler.h."""

    allows_custom_ops: bool

    @staticmethod
    def of(values: dict[str, Any], scripts: str, /) -> Options:
        """The values are by keyword. The folder `scripts` is searched for a vendor's compiler."""

def option_rows() -> list[tuple[str, str, str, str, str, Any]]:
    """Each is the fields of an `_options.Option`."""

def compile(
    archives: Sequence[_Archive],
    options: Options,
    samples: Mapping[str, _Samples],
    progress: Callable[[str, int, int], None],
) -> tuple[Image, tuple[str, str] | None, Compiled]:
    """The second result is the report, if there is one, as JSON and as text.

    Each archive is a method's name, a path, what to call that path in messages, and where the
    tensors are that it was saved without. For a method,
    each of `samples` gives a path, or the inputs of each sample as Model.run takes them.
    """

def verify(
    archive: _Archive,
    options: Options,
    samples: Mapping[str, _Samples],
    progress: Callable[[str, int, int], None],
    load_options: LoadOptions,
    ops: _Kernels,
    inputs: _Samples,
    oracle: Callable[[list[str]], list[NDArray[Any]]],
) -> tuple[list[_Difference], tuple[str, str, str, _Difference] | None, str]:
    """As in rushlight/verify.h, and then as text. Its notes become warnings.

    The oracle's arrays are row-major, and int64 or float64.
    """

def progress_bar(stage: str, done: int, total: int, /) -> str: ...
def op_rows() -> list[tuple[str, bool, bool]]:
    """Each row of the compiler's op table: its schema, and if it takes real and complex tensors."""

def npu_limits() -> list[tuple[str, str, str, int]]:
    """Rows of a target, comma-separated operators (empty for all), a quantity and its limit."""

def has_op(target: str, /) -> bool:
    """Whether a row translates an op, such as "aten.add_.Tensor", for real tensors."""

class Model:
    def __init__(
        self, source: Image | str, options: LoadOptions, ops: _Kernels, plugins: list[str], /
    ) -> None: ...
    def run(self, method: int, inputs: list[Any], /) -> list[NDArray[Any]]:
        """Returns new arrays; bfloat16 comes as its bits, in int16.

        The caller vouches for each input's dtype. An input is an array whose strides are whole
        elements, or a tuple of an address, sizes, strides in elements, and the memory's owner.
        """
    def run_on_torch(self, method: int, inputs: tuple[Any, ...], /) -> list[Any] | None:
        """A quicker `run` from torch tensors to torch tensors.

        Returns None, and does nothing, unless each input is a plain tensor that is only read.
        """
    def reset(self) -> None: ...
    def save_state(self, prefix: str) -> bytes: ...
    def restore_state(self, saved: bytes) -> None: ...
    def cancel(self) -> None: ...
    def fallback_reason(self) -> str: ...
    def method_names(self) -> list[str]: ...
    def find_method(self, name: str | None) -> int:
        """None finds the default method."""
    def signature(self, method: int, /) -> Signature: ...
    def attachments(self) -> dict[str, bytes]: ...
    def inspect(self) -> str: ...
    def threads(self) -> int: ...
    def isa(self) -> str: ...
    def device(self) -> str: ...

class Tokenizer:
    def __init__(self, json: bytes, /) -> None: ...
    def encode(self, text: bytes, adds_special_tokens: bool, /) -> list[int]: ...
    def encode_pair(self, first: bytes, second: bytes, /) -> tuple[list[int], list[int]]: ...
    def decode(self, tokens: list[int], /) -> str: ...

def check_spellings(tokenizer_json: str, /) -> None:
    """Raises unless tokens can be turned into text, which is all that speech needs."""

class RgbImage:
    def __init__(self, rgb: Any, /) -> None: ...
    @property
    def pixels(self) -> Any: ...

def read_image(path: str, /) -> RgbImage: ...
def decode_image(file: bytes, /) -> RgbImage: ...
def pixel_steps(processor: str, channels: int, /) -> str: ...
def preprocess(settings: str, image: RgbImage, /) -> Any: ...

class ChatTemplate:
    def __init__(self, format_json: str, /) -> None: ...
    def render(
        self, messages_json: str, tools_json: str, variables_json: str, /
    ) -> list[tuple[str, bool]]: ...
    def unsupported(self) -> set[str]: ...

class GenerateOptions:
    """Has an attribute for each of rushlight.GenerateOptions but `on_text`."""

class Generator:
    """Results are what `rushlight generate --json` prints."""

    def __init__(self, source: Image | str, options: LoadOptions, /) -> None: ...
    def tokenizer(self) -> Tokenizer: ...
    def context(self) -> int: ...
    def generate(
        self,
        prompt: bytes | list[int],
        options: GenerateOptions,
        on_text: Callable[[str], object] | None,
        /,
    ) -> str: ...
    def chat(
        self,
        messages: list[tuple[bytes, bytes, list[tuple[bytes, bytes, bytes]], bytes]],
        options: GenerateOptions,
        on_text: Callable[[str], object] | None,
        /,
    ) -> str: ...

class Embedder:
    def __init__(self, source: Image | str, options: LoadOptions, /) -> None: ...
    def takes_images(self) -> bool: ...
    def embed_texts(self, texts: list[bytes], /) -> NDArray[Any]: ...
    def embed_images(self, images: list[RgbImage], /) -> NDArray[Any]: ...

class Classifier:
    def __init__(self, source: Image | str, options: LoadOptions, /) -> None: ...
    def takes_images(self) -> bool: ...
    def classify_texts(
        self, inputs: list[tuple[bytes, bytes | None]], /
    ) -> list[list[tuple[str, float]]]: ...
    def classify_image(self, image: RgbImage, /) -> list[tuple[str, float]]: ...

_OnWords = Callable[[list[tuple[str, float, float]]], object]

class Transcriber:
    def __init__(self, source: Image | str, options: LoadOptions, /) -> None: ...
    def transcribe(
        self,
        audio: str | bytes | NDArray[Any],
        sample_rate: int,
        language: bytes,
        timestamps: bool,
        progress: Callable[[float, float], object] | None,
        on_words: _OnWords | None,
        /,
    ) -> tuple[str, str]:
        """The transcript as JSON, and a message if the audio is damaged after that."""
    def start_live(
        self, sample_rate: int, channels: int, language: bytes, keeps_transcript: bool, /
    ) -> None: ...
    def feed(self, samples: NDArray[Any], on_words: _OnWords | None, /) -> None: ...
    def finish_live(self, on_words: _OnWords | None, /) -> str: ...

def subtitles(cues: list[tuple[str, float, float]], is_vtt: bool, /) -> str: ...
