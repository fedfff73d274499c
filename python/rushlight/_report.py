"""What quantizing cost. Each ratio is in decibels, against the float32 program."""

import json
from dataclasses import dataclass, field


@dataclass(frozen=True)
class OutputNoise:
    method: str
    #: Among the method's outputs, flattened.
    index: int
    #: For an integer or bool output, the worst of the floats that it comes from.
    snr: float
    #: The divergence in nats, if the outputs were judged by `max_kl`.
    kl: float | None = None
    #: With `kl`, the share of the rows of logits whose greatest stays where it was.
    same_top: float | None = None


@dataclass(frozen=True)
class LayerNoise:
    method: str
    module: str
    #: "linear", "conv" or "embedding".
    op: str
    scheme: str
    #: Of the worst output, if this layer alone is quantized. None if it was not measured.
    snr: float | None
    #: Why it does not have the scheme that was asked for, or empty.
    note: str


@dataclass(frozen=True)
class Report:
    """Outputs and layers are listed worst first. Printing it gives a table of each."""

    __module__ = "rushlight"

    samples: int
    outputs: tuple[OutputNoise, ...]
    layers: tuple[LayerNoise, ...]
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text


def parse_report(fields_json: str, text: str) -> Report:
    fields = json.loads(fields_json)
    return Report(
        fields["samples"],
        tuple(OutputNoise(**output) for output in fields["outputs"]),
        tuple(LayerNoise(**layer) for layer in fields["layers"]),
        text.rstrip("\n"),
    )
