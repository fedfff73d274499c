"""Holds the tokenizer to Hugging Face's `tokenizers`."""

import json
import random

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors
from tokenizers import pre_tokenizers as pre

import rushlight
from harness.checkpoints import SENTENCES, trained

WORDS = """
    the The I'm DON'T we'll 'S it\u2019s 1 12 12345 3.14 \u0663\u0664 \u00bd \u2167 x\u00b2
    a_b $5 ... ?! -- (x) <| 你好 日本語の 한국어 \u1112\u1161\u11ab
    Привет ελληνικά مرحبا שלום नमस्ते ไทย Straße \u01c5 \u017f
    \u00e9 e\u0301 \u212b \ufb01 \uff21 a\u0323\u0307 a\u0307\u0323 \u2581 \u2581\u2581x
    \U0001f600 \U0001f469\u200d\U0001f680 \U0001f1e9\U0001f1ea \U0001f44d\U0001f3fd \u2764\ufe0f
    \U0001fae8 \u0120 \ufffd
"""
PIECES = [
    *WORDS.split(),
    *" \t\n\r\x0b\x0c\x1c\x85\xa0\u1680\u180e\u2003\u200b\u2028\u202f\u3000\ufeff\x00\x7f\xad",
    *[" ", " ", " ", "  ", "     ", "\r\n", "\n\n", " \n "],
    *["<s>", "</s>", "<s", "<left>", "<right>", "<alone>", "<s>x", "plain added", "<0x41>"],
]
QWEN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
FROM_BYTES = decoders.Sequence(
    [
        decoders.Replace("▁", " "),
        decoders.ByteFallback(),
        decoders.Fuse(),
        decoders.Strip(" ", 1, 0),
    ]
)


def texts(count, seed=0):
    draw = random.Random(seed)
    return ["".join(draw.choices(PIECES, k=draw.randrange(12))) for _ in range(count)]


def build(split, decoder, normalizer=None, **options):
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.normalizer, tokenizer.pre_tokenizer, tokenizer.decoder = normalizer, split, decoder
    spare = [f"<0x{byte:02X}>" for byte in range(256)] if options.get("byte_fallback") else []
    alphabet = (
        {"initial_alphabet": pre.ByteLevel.alphabet()}
        if isinstance(decoder, decoders.ByteLevel)
        else {"limit_alphabet": 90}
    )
    trained(tokenizer, 900, SENTENCES + texts(300, 1), special_tokens=["<unk>", *spare], **alphabet)
    # Training has made added tokens of the bytes, which real files have only in the vocabulary.
    described = json.loads(tokenizer.to_str())
    described["added_tokens"] = described["added_tokens"][:1]
    tokenizer = Tokenizer.from_str(json.dumps(described))
    tokenizer.add_special_tokens(["<s>", "</s>", "<s>x", AddedToken("<left>", lstrip=True)])
    tokenizer.add_tokens(
        [
            AddedToken("<right>", rstrip=True, normalized=False),
            AddedToken("<alone>", single_word=True, normalized=False),
            AddedToken("plain added", normalized=True),
        ]
    )
    ends = [(name, tokenizer.token_to_id(name)) for name in ("<s>", "</s>")]
    template = processors.TemplateProcessing("<s> $A </s>", special_tokens=ends)
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    return tokenizer


def byte_level(*first, normalizer=None, whole=False, **options):
    last = pre.ByteLevel(**{"add_prefix_space": False} | options)
    return build(
        pre.Sequence([*first, last]), decoders.ByteLevel(), normalizer, ignore_merges=whole
    )


def sentence_piece(split, decoder=FROM_BYTES, normalizer=None, **options):
    return build(split, decoder, normalizer, unk_token="<unk>", **options)


KINDS = {
    "gpt2": byte_level,
    "prefix space": lambda: byte_level(add_prefix_space=True),
    "smollm": lambda: byte_level(pre.Digits(individual_digits=True)),
    "falcon": lambda: byte_level(pre.Punctuation("contiguous"), pre.Digits()),
    "qwen": lambda: byte_level(
        pre.Split(Regex(QWEN), "isolated"),
        normalizer=normalizers.NFC(),
        use_regex=False,
        whole=True,
    ),
    "nfkd": lambda: byte_level(normalizer=normalizers.NFKD()),
    "inverted": lambda: byte_level(pre.Split(Regex(r"\p{L}+|\d"), "removed", invert=True)),
    "with previous": lambda: byte_level(pre.Split(" ", "merged_with_previous"), use_regex=False),
    "llama 2": lambda: sentence_piece(
        None,
        normalizer=normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]),
        byte_fallback=True,
    ),
    "mistral": lambda: sentence_piece(
        pre.Metaspace(prepend_scheme="first", split=False), byte_fallback=True
    ),
    "fused unknowns": lambda: sentence_piece(
        pre.Metaspace(), decoders.Metaspace(), normalizers.NFKC(), fuse_unk=True
    ),
    "unknowns": lambda: sentence_piece(
        pre.Metaspace(prepend_scheme="never"), decoders.Metaspace(prepend_scheme="never")
    ),
}


def assert_same(theirs, count):
    ours = rushlight.Tokenizer(theirs.to_str())
    for text in [*PIECES, *SENTENCES[:8], *texts(count), " " * 5000 + "a", "ab" * 5000]:
        expected = theirs.encode(text).ids
        assert ours.encode(text) == expected, repr(text)
        assert ours.decode(expected) == theirs.decode(expected), repr(text)
    assert (
        ours.encode("a b", add_special_tokens=False)
        == theirs.encode("a b", add_special_tokens=False).ids
    )


@pytest.mark.parametrize("kind", KINDS)
def test_gives_the_same_ids_and_text(kind):
    assert_same(KINDS[kind](), 1500)


@pytest.mark.full
@pytest.mark.parametrize(
    "name",
    [
        "distilbert/distilgpt2",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "FacebookAI/roberta-base",
        "openai/whisper-tiny",
    ],
)
def test_published_tokenizers(name):
    assert_same(Tokenizer.from_pretrained(name), 20000)


def test_bytes_that_form_no_character_are_replaced_alike():
    theirs = byte_level()
    ours, draw = rushlight.Tokenizer(theirs.to_str()), random.Random(0)
    for _ in range(3000):
        tokens = [draw.randrange(300) for _ in range(draw.randrange(8))]
        assert ours.decode(tokens) == theirs.decode(tokens), tokens


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"normalizer": {"type": "BertNormalizer"}}, "normalizer BertNormalizer is not supported"),
        ({"pre_tokenizer": {"type": "UnicodeScripts"}}, "pre-tokenizer UnicodeScripts"),
        (
            {
                "pre_tokenizer": {
                    "type": "Split",
                    "pattern": {"Regex": r"\w+"},
                    "behavior": "Isolated",
                }
            },
            r"'\\w' is not supported",
        ),
        ({"decoder": {"type": "CTC"}}, "decoder CTC"),
        ({"post_processor": {"type": "BertProcessing"}}, "post-processor BertProcessing"),
        ({"model": {"type": "WordPiece", "vocab": {}}}, "model WordPiece"),
        ({"model": {"vocab": {}, "merges": [], "dropout": 0.1}}, "dropout"),
        ({"model": {"vocab": {"a": 0}, "merges": ["a b"]}}, r'merges\[0\]: "b" is not in'),
        ({"model": {"vocab": {"a": -1}, "merges": []}}, "expected an id"),
    ],
)
def test_names_what_it_lacks(changes, message):
    described = json.loads(Tokenizer(models.BPE()).to_str()) | changes
    with pytest.raises(rushlight.Error, match=message):
        rushlight.Tokenizer(json.dumps(described))


def test_refuses_text_that_is_not_utf8():
    with pytest.raises(rushlight.Error, match="expected UTF-8, found the byte 0xed at offset 2"):
        rushlight.Tokenizer(byte_level().to_str()).encode("ab\ud800")
