"""Small Hugging Face checkpoints with seeded random weights, and tokenizers trained here."""

import itertools
import json
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

import rushlight
from bench.models import imitate_training
from bench.pretrained import SENTENCES
from rushlight.pretrained import _architectures, _language
from rushlight.pretrained._task import Request

CHATML = (
    "{% for m in messages %}{% if loop.first and m.role != 'system' %}"
    "{{ '<|im_start|>system\nBe kind.<|im_end|>\n' }}{% endif %}"
    "{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
CONTEXT = 400


def trained(
    tokenizer: Tokenizer, size: int, corpus: list[str] = SENTENCES, **options: Any
) -> Tokenizer:
    trainer = trainers.BpeTrainer(vocab_size=size, show_progress=False, **options)
    tokenizer.train_from_iterator(corpus, trainer)
    return tokenizer


def _byte_level(size: int) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return trained(tokenizer, size, initial_alphabet=pre_tokenizers.ByteLevel.alphabet())


def text_tokenizer(template: str | None = CHATML) -> Any:
    backend = _byte_level(397)
    backend.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    return transformers.TokenizersBackend(
        tokenizer_object=backend,
        bos_token="<|endoftext|>",
        eos_token="<|endoftext|>",
        chat_template=template,
    )


def _saved(folder: Path, *parts: Any) -> Path:
    for part in parts:
        part.save_pretrained(folder)
    return folder


def language_model(folder: Path, kind: str, **changes: Any) -> Path:
    torch.manual_seed(0)
    sizes = {"vocab_size": 400, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    if kind != "gpt2":
        sizes |= {"intermediate_size": 96, "num_key_value_heads": 2, "head_dim": 16}
    config = transformers.AutoConfig.for_model(
        kind,
        max_position_embeddings=CONTEXT,
        initializer_range=0.2,  # Or it would say one token for ever, whatever came before.
        tie_word_embeddings=False,
        bos_token_id=397,
        eos_token_id=397,
        pad_token_id=None,
        **sizes | changes,
    )
    return _saved(folder, transformers.AutoModelForCausalLM.from_config(config), text_tokenizer())


class Variants:
    """Exports one small Llama with other tokenizers and generation settings. It is traced once."""

    def __init__(self, folder: Path, **changes: Any) -> None:
        self.folder = language_model(folder, "llama", **changes)
        self._methods = _language._methods.checked_methods
        self._found: Any = None

    def _task(self) -> Any:
        return _architectures.task_for(
            Request(str(self.folder), None, "fp32", {}, False, str(self.folder))
        )

    def _traced_once(self) -> Any:
        def once(*arguments: Any, **options: Any) -> Any:
            self._found = self._found or self._methods(*arguments, **options)
            return self._found

        return mock.patch.object(_language._methods, "checked_methods", once)

    def settings(self, tokenizer: Any = None, **generation: Any) -> Any:
        """The file's task.json. The folder keeps that tokenizer and generation_config.json."""
        (tokenizer or text_tokenizer()).save_pretrained(self.folder)
        config = json.dumps({"eos_token_id": 397} | generation)
        (self.folder / "generation_config.json").write_text(config)
        with self._traced_once():
            return self._task().settings

    def program(self, tokenizer: Any = None, task: Any = None, **generation: Any) -> Any:
        """`task` has members to replace in task.json."""
        settings = self.settings(tokenizer, **generation)
        changed = task and {"task.json": json.dumps(settings | task).encode()}
        return self.exported(attachments=changed)

    def exported(self, **options: Any) -> Any:
        """The folder as it is."""
        with self._traced_once():
            return rushlight.pretrained.export(self.folder, **options)

    def generator(self, tokenizer: Any = None, **settings: Any) -> Any:
        return rushlight.Generator(self.program(tokenizer, **settings))


def bias_towards(script: list[int]) -> list[Any]:
    """The sequence_bias with which each of these distinct tokens is followed by the next."""
    return [[list(pair), 100.0] for pair in itertools.pairwise(script)]


def parakeet(folder: Path, *, sticks: bool = False) -> Path:
    """Biased so that tokens, blanks and each duration all occur."""
    torch.manual_seed(0)
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    trained(backend, 127, special_tokens=["<pad>"]).add_special_tokens(["<blank>"])
    tokenizer = transformers.ParakeetTokenizer(tokenizer_object=backend, pad_token="<pad>")
    encoder = {
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "subsampling_conv_channels": 8,
        "num_mel_bins": 32,
        "scale_input": False,
        "initializer_range": 0.2,
    }
    config = transformers.ParakeetTDTConfig(
        vocab_size=128,
        blank_token_id=127,
        pad_token_id=0,
        decoder_hidden_size=32,
        encoder_config=encoder,
    )
    model = transformers.ParakeetForTDT(config)
    imitate_training(model)
    with torch.no_grad():
        for layer in (model.encoder_projector, model.decoder.decoder_projector, model.joint.head):
            layer.weight.normal_(std=0.3)
        model.decoder.embedding.weight.normal_(std=3)
        head = model.joint.head
        head.weight -= head.weight.mean(1, keepdim=True)
        head.weight[127] = 0
        head.bias.zero_()
        head.bias[[0, 127, 128, 129]] = torch.tensor([-100, 2.6, -1.0, 2])
        if sticks:  # It never gives a blank, and every duration is 0.
            head.bias[127], head.bias[128] = -100, 100
    model.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=127, pad_token_id=0, suppress_tokens=list(range(128, 133))
    )
    extractor = transformers.ParakeetFeatureExtractor(feature_size=32)
    return _saved(folder, model, transformers.ParakeetProcessor(extractor, tokenizer))


def whisper(folder: Path) -> Path:
    torch.manual_seed(0)
    backend = _byte_level(300)
    names = [
        "endoftext",
        "startoftranscript",
        "en",
        "de",
        "translate",
        "transcribe",
        "startofprev",
        "nospeech",
        "notimestamps",
    ]
    backend.add_special_tokens([f"<|{name}|>" for name in names])
    ids = {name: 300 + i for i, name in enumerate(names)}
    ends = dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), ids["endoftext"])
    ends["decoder_start_token_id"] = ids["startoftranscript"]
    sizes = {
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 64))
    }
    config = transformers.WhisperConfig(
        vocab_size=309 + 1501,
        d_model=32,
        max_target_positions=40,
        init_std=0.3,
        tie_word_embeddings=False,
        **sizes,
        **ends,
    )
    model = transformers.WhisperForConditionalGeneration(config)
    with torch.no_grad():
        model.proj_out.weight[:300] *= 3  # Or the many timestamps would crowd the text out.
    model.generation_config = transformers.GenerationConfig.from_dict(
        {
            **ends,
            "max_length": 40,
            "is_multilingual": True,
            "lang_to_id": {f"<|{name}|>": ids[name] for name in ("en", "de")},
            "task_to_id": {name: ids[name] for name in ("translate", "transcribe")},
            "no_timestamps_token_id": ids["notimestamps"],
            "max_initial_timestamp_index": 50,
            "suppress_tokens": [*range(94, 188), *range(301, 308)],
            "begin_suppress_tokens": [220, 300],
        }
    )
    tokenizer = transformers.TokenizersBackend(tokenizer_object=backend, eos_token="<|endoftext|>")
    return _saved(folder, model, tokenizer, transformers.WhisperFeatureExtractor())


def edit_json(path: Path, **changes: Any) -> None:
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
