"""Text to tokens and back."""

from collections.abc import Iterable

from rushlight import _native
from rushlight._errors import Error, checked_integer, describe


def encoded(what: str, text: object) -> bytes:
    """A lone surrogate is passed on, for the native code to say where it is."""
    if not isinstance(text, str):
        raise Error(f"{what}: expected a string, found {describe(text)}")
    return text.encode(errors="surrogatepass")


def checked_tokens(tokens: object) -> list[int]:
    if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
        raise Error(f"expected a list of tokens, found {describe(tokens)}")
    return [checked_integer("a token", token) for token in tokens]


class Tokenizer:
    """BPE, WordPiece or Unigram, from the text of a tokenizer.json."""

    __module__ = "rushlight"

    def __init__(self, json: str | bytes | _native.Tokenizer) -> None:
        if not isinstance(json, _native.Tokenizer):
            json = _native.Tokenizer(json if isinstance(json, bytes) else encoded("json", json))
        self._native = json

    def encode(self, text: str, *, add_special_tokens: bool = True) -> list[int]:
        return self._native.encode(encoded("the text", text), bool(add_special_tokens))

    def encode_pair(self, first: str, second: str) -> tuple[list[int], list[int]]:
        """Two texts as one input: its `input_ids` and its `token_type_ids`."""
        return self._native.encode_pair(encoded("the text", first), encoded("the text", second))

    def decode(self, tokens: Iterable[int]) -> str:
        """Leaves out special tokens."""
        return self._native.decode(checked_tokens(tokens))
