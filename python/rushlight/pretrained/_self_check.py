"""Compares the traced methods with the stock model, wherever the two could differ."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from rushlight._errors import Error
from rushlight.pretrained import _cache
from rushlight.pretrained._steps import Step, Tracer
from rushlight.pretrained._task import explained

#: Of the largest logit.
_TOLERANCE = 1e-3
#: Run in PyTorch, a trace copies the matrices of each token's experts. Their numbers, for one each.
_MOST_COPIED = 2**23


class _Session:
    """Traced methods and their state, which is in float32 whatever the file's is to be."""

    def __init__(self, tracer: Tracer, steps: Sequence[Step], tokens: int) -> None:
        """It has room for so many tokens."""
        self._steps = steps
        self.states = dict(tracer.layout.states(tokens, torch.float32).named_buffers())

    def read(self, tokens: Tensor, position: int, piece: int) -> Tensor:
        """In calls of `piece` tokens, or of one where no method takes that many."""
        count = min(piece, tokens.shape[1])
        step = next((each for each in self._steps if count in each.lengths), None)
        if step is None or count == 1:
            step, count = self._steps[-1], 1
        with explained("its trace does not run"):
            logits = step(self.states, tokens[:, :count], position)
        rest = tokens[:, count:]
        return self.read(rest, position + count, piece) if rest.numel() else logits


def _require_equal(found: Tensor, expected: Tensor, where: str) -> None:
    finite = expected.isfinite()
    limit = _TOLERANCE * float(expected[finite].abs().max())
    if not torch.allclose(found, expected, rtol=0, atol=limit):
        raise Error(f"its trace gives other results than it does {where}")


class SelfCheck:
    """The methods to check are given with the one that takes a single token last."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._generated = functools.cache(self._generate)

    def _generate(self, length: int) -> tuple[Tensor, Sequence[Tensor]]:
        output = self._tracer.model.generate(self._tracer.model.sample_tokens(length), 2)
        return output.sequences, output.logits

    def _piece(self, steps: Sequence[Step]) -> int:
        lengths = steps[0].lengths
        return min(max(lengths[0], 3), lengths[-1])

    def _chunk(self, steps: Sequence[Step]) -> int:
        """A prompt's chunk, shortened so that a piece and a token after it fit every window."""
        piece = self._piece(steps)
        room = min([self._tracer.context, *self._tracer.layout.windows]) - piece - 2
        stacks = (each for each in steps[0].parameters.values() if each.dim() == 3)
        copied = max((each.shape[1] * each.shape[2] for each in stacks), default=1)
        return max(piece, min(steps[0].lengths[-1], _cache.CHUNK, room, _MOST_COPIED // copied))

    def check_prompt(self, steps: Sequence[Step], *, is_whole: bool = False) -> None:
        """A prompt that follows other text, in two chunks unless `is_whole`, and the next token."""
        chunk = self._chunk(steps)
        length = max(chunk + self._piece(steps), 4)
        with explained("it does not run"):
            tokens, logits = self._generated(length)
        session = _Session(self._tracer, steps, length + 1)
        session.read(self._tracer.model.sample_tokens(1, seed=1), 0, 1)
        found = session.read(tokens[:, :length], 0, length if is_whole else chunk)
        _require_equal(found, logits[0], "on a prompt that it reads in parts")
        found = session.read(tokens[:, length : length + 1], length, 1)
        _require_equal(found, logits[1], "on the token after a prompt")

    def check_window(self, steps: Sequence[Step], window: int) -> None:
        """Calls in which a full window's rows move, and the token after them.

        Reading that far would take minutes, so both caches start out with the same invented rows.
        The stock model then reads the tokens in one call, which shows if it attends beyond the
        window whenever it can.
        """
        tracer = self._tracer
        piece = self._piece(steps)
        count = 2 * piece
        [moves_at] = {
            rows.window - 1 + rows.stride
            for rows in tracer.layout.rows.values()
            if rows.window == window
        }
        start = max(min(moves_at - piece, tracer.context - count - 2), 1)
        cache, filled = tracer.layout.invented(start)
        session = _Session(tracer, steps, start + count + 1)
        for name, rows in filled.items():
            session.states[name][tuple(map(slice, rows.shape))] = rows
        del filled
        tokens = tracer.model.sample_tokens(count + 1)
        # Some recurrent layers can go on from their state only a token at a time.
        calls = tokens[:, :count].chunk(count if piece == 1 and tracer.layout.replaced else 1, 1)
        position = start
        for part in (*calls, tokens[:, count:]):
            with explained("it does not run"):
                end = position + part.shape[1]
                mask = tracer.model.whole_mask(end)
                expected, cache = tracer.model.read(
                    part, cache, torch.arange(position, end), False, **mask
                )
            _require_equal(
                session.read(part, position, piece), expected, "past its attention window"
            )
            position = end
