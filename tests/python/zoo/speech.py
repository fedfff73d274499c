"""Speech recognisers and recurrent layers."""

import torch
import transformers
from torch import Tensor, nn

from bench.models import imitate_training
from harness import Call, Case, case
from zoo import ONE_LAYER, ONE_LAYER_EACH, dynamic_case
from zoo.text import tokens


def _whisper() -> nn.Module:
    config = transformers.WhisperConfig(
        vocab_size=100,
        max_source_positions=50,
        max_target_positions=64,
        pad_token_id=0,
        bos_token_id=1,
        eos_token_id=2,
        decoder_start_token_id=1,
        **ONE_LAYER_EACH,
    )
    model = transformers.WhisperModel(config)
    imitate_training(model)
    return model


def _parakeet() -> nn.Module:
    encoder = {**ONE_LAYER, "subsampling_conv_channels": 8, "num_mel_bins": 16}
    config = transformers.ParakeetTDTConfig(
        vocab_size=100, blank_token_id=99, decoder_hidden_size=16, encoder_config=encoder
    )
    model = transformers.ParakeetForTDT(config)
    imitate_training(model)
    return model


def _recurrent(layer: nn.Module) -> Case:
    """torch.export fixes the length of a recurrent layer's input, so only the batch varies."""
    return dynamic_case(layer, [(torch.randn(n, 5, 8),) for n in (2, 1, 7)], [(0, 1)])


@case
def whisper_encoder() -> Case:
    model = Call(_whisper().encoder, lambda model, features: model(features)[0])
    return dynamic_case(model, [(torch.randn(n, 80, 100),) for n in (2, 1, 3)], [(0,)])


@case
def whisper_decoder() -> Case:
    def forward(model: nn.Module, ids: Tensor, audio: Tensor) -> Tensor:
        return model(input_ids=ids, encoder_hidden_states=audio, use_cache=False)[0]

    sizes = [(2, 9), (1, 17), (3, 4), (1, 1)]
    calls = [(tokens(n, length), torch.randn(n, 50, 32)) for n, length in sizes]
    return dynamic_case(Call(_whisper().decoder, forward), calls, [(0, 1), (0,)])


@case
def wav2vec2() -> Case:
    config = transformers.Wav2Vec2Config(
        conv_dim=(8, 8, 8),
        conv_stride=(5, 2, 2),
        conv_kernel=(10, 3, 3),
        num_conv_pos_embeddings=16,
        num_conv_pos_embedding_groups=2,
        **ONE_LAYER,
    )
    model = Call(transformers.Wav2Vec2ForCTC(config), lambda model, audio: model(audio)[0])
    imitate_training(model)
    return dynamic_case(model, [(torch.randn(1, n),) for n in (800, 333, 1601)], [(1,)])


@case
def parakeet_encoder() -> Case:
    def forward(model: nn.Module, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        encoded = model.get_audio_features(features, mask)
        return encoded.pooler_output, encoded.attention_mask

    calls = [
        (torch.randn(1, frames, 16), (torch.arange(frames) < valid).long()[None])
        for frames, valid in ((100, 100), (57, 40), (163, 150))
    ]
    return dynamic_case(Call(_parakeet(), forward), calls, [(1,), (1,)])


@case
def parakeet_decoder() -> Case:
    def step(model: nn.Module, token: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, ...]:
        hidden, (h, c) = model.lstm(model.embedding(token), (h, c))
        return model.decoder_projector(hidden), h, c

    calls = [(tokens(1, 1), torch.randn(2, 1, 16), torch.randn(2, 1, 16)) for _ in range(2)]
    return Case(Call(_parakeet().decoder, step).eval(), calls)


@case
def parakeet_joint() -> Case:
    calls = [(torch.randn(1, 1, 16), torch.randn(1, frames, 16)) for frames in (7, 1, 20)]
    return dynamic_case(_parakeet().joint, calls, [(), (1,)])


@case
def lstm() -> Case:
    return _recurrent(nn.LSTM(8, 16, 2, batch_first=True, bidirectional=True))


@case
def gru() -> Case:
    return _recurrent(nn.GRU(8, 16, batch_first=True))
