"""Reduces the quantization error of a language model's output layer.

Its inputs have a large part that is the same for every token, which multiplies each weight's error.
With that part taken out, and its exact product added back as a bias, the layer computes the same.
"""

from typing import Any

import torch
from torch import Tensor, nn

from rushlight.pretrained import _samples


class _Centred(nn.Linear):
    centre: Tensor

    def __init__(self, head: nn.Linear, centre: Tensor) -> None:
        super().__init__(head.in_features, head.out_features, device="meta")
        self.weight, self.bias = head.weight, nn.Parameter(head(centre), requires_grad=False)
        self.register_buffer("centre", centre)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input - self.centre)


@torch.no_grad()
def centre_head(model: Any, tokenizer: Any, context: int) -> None:
    head, tokens = (
        model.get_output_embeddings(),
        tokenizer(_samples.OTHER_TEXT)["input_ids"][:context],
    )
    if type(head) is not nn.Linear or len(tokens) < 2:
        return
    seen: list[Tensor] = []
    with head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        model(input_ids=torch.tensor([tokens]))
    # The first token's state is unlike all others.
    model.set_output_embeddings(_Centred(head, seen[0][0, 1:].mean(0)))
