"""Holds the tokenizer to Hugging Face's `tokenizers`."""

import base64
import io
import json
import random

import pytest
import sentencepiece
from sentencepiece import sentencepiece_model_pb2
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    processors,
    trainers,
)
from tokenizers import pre_tokenizers as pre

import rushlight
from harness.checkpoints import SENTENCES, trained

WORDS = """
    the The I'm DON'T we'll 'S it\u2019s 1 12 12345 3.14 \u0663\u0664 \u00bd \u2167 x\u00b2
    a_b $5 ... ?! -- (x) <| 你好 日本語の 한국어 \u1112\u1161\u11ab
    Привет ελληνικά مرحبا שלום नमस्ते ไทย Straße \u01c5 \u017f
    \u00e9 e\u0301 \u212b \ufb01 \uff21 a\u0323\u0307 a\u0307\u0323 \u2581 \u2581\u2581x
    \U0001f600 \U0001f469\u200d\U0001f680 \U0001f1e9\U0001f1ea \U0001f44d\U0001f3fd \u2764\ufe0f
    \U0001fae8 \u0120 \ufffd \u0130 ΟΔΟΣ \u1e9e \u20dd \ue000
    \uf900 \U00020000 \uff76\uff9e \u00aa\u0301 \ufdfa
    ## ##ing . , ' n't 's <unk> [UNK]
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


def character_map():
    """SentencePiece's default rules, which T5 and XLM-R have."""
    file = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(SENTENCES), model_writer=file, model_type="char", minloglevel=2
    )
    model = sentencepiece_model_pb2.ModelProto.FromString(file.getvalue())
    return normalizers.Precompiled(model.normalizer_spec.precompiled_charsmap)


def word_piece(normalizer, split, processor=processors.BertProcessing, cleanup=True, prefix="##"):
    options = {"continuing_subword_prefix": prefix}
    tokenizer = Tokenizer(models.WordPiece(max_input_chars_per_word=12, **options))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, split
    trainer = trainers.WordPieceTrainer(
        vocab_size=900, special_tokens=["[UNK]", "<s>", "</s>"], show_progress=False, **options
    )
    tokenizer.train_from_iterator(SENTENCES + texts(100, 1), trainer)
    tokenizer.add_tokens(["Plain Added"])
    tokenizer.decoder = decoders.WordPiece(prefix, cleanup)
    tokenizer.post_processor = processor and processor(("</s>", 2), ("<s>", 1))
    return tokenizer


def unigram(normalizer, split, byte_fallback=False):
    """Its scores are whole numbers, so that many paths tie."""
    draw, pieces = random.Random(0), ["<unk>", "<s>", "</s>"]
    for text in SENTENCES + texts(150, 1):
        for word, _ in split.pre_tokenize_str(normalizer.normalize_str(text)):
            pieces += [word[draw.randrange(len(word)) :][:size] for size in (1, 2, 3, 6)]
    pieces += [f"<0x{byte:02X}>" for byte in range(0xF0 * byte_fallback)]
    scored = [(piece, -draw.randrange(1, 9)) for piece in dict.fromkeys(pieces)]
    tokenizer = Tokenizer(models.Unigram(scored, 0, byte_fallback))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, split
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens(["<s>", "</s>"])
    tokenizer.post_processor = processors.TemplateProcessing(
        "$A </s> <s>:2", "$B:1 </s>:1 $A </s> <s>:2", [("<s>", 1), ("</s>", 2)]
    )
    return tokenizer


KINDS = {
    "bert": lambda: word_piece(normalizers.BertNormalizer(), pre.BertPreTokenizer()),
    "cased bert": lambda: word_piece(
        normalizers.BertNormalizer(lowercase=False),
        pre.BertPreTokenizer(),
        processors.RobertaProcessing,
    ),
    "uncleaned bert": lambda: word_piece(
        normalizers.BertNormalizer(False, False, strip_accents=False), pre.WhitespaceSplit(), None
    ),
    "whitespace": lambda: word_piece(None, pre.Whitespace(), cleanup=False, prefix="@"),
    "t5": lambda: unigram(character_map(), pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()])),
    "xlm-r": lambda: unigram(
        normalizers.Sequence([character_map(), normalizers.Strip(left=False)]), pre.Metaspace()
    ),
    "albert": lambda: unigram(
        normalizers.Sequence(
            [
                normalizers.Nmt(),
                normalizers.NFKD(),
                normalizers.StripAccents(),
                normalizers.Lowercase(),
                normalizers.Strip(),
            ]
        ),
        pre.Metaspace(prepend_scheme="first", split=False),
        byte_fallback=True,
    ),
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
    for pair in zip(texts(30, 2), texts(30, 3), strict=True):
        expected = theirs.encode(*pair)
        assert ours.encode_pair(*pair) == (expected.ids, expected.type_ids), pair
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
        "google-bert/bert-base-uncased",
        "google-bert/bert-base-multilingual-cased",
        "google/flan-t5-small",
        "FacebookAI/xlm-roberta-base",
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
        ({"normalizer": {"type": "ByteLevel"}}, "normalizer ByteLevel is not supported"),
        ({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "?"}}, "base 64"),
        ({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "CAAAAAAA"}}, "a trie"),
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
        ({"post_processor": {"type": "Other"}}, "post-processor Other"),
        ({"model": {"type": "WordLevel", "vocab": {}}}, "model WordLevel"),
        ({"model": {"type": "Unigram", "vocab": []}}, "at least one token"),
        ({"model": {"type": "Unigram", "vocab": [["a" * 1025, 0]]}}, "at most 1024 bytes"),
        ({"model": {"vocab": {}, "merges": [], "dropout": 0.1}}, "dropout"),
        ({"model": {"vocab": {"a": 0}, "merges": ["a b"]}}, r'merges\[0\]: "b" is not in'),
        ({"model": {"vocab": {"a": -1}, "merges": []}}, "expected an id"),
    ],
)
def test_names_what_it_lacks(changes, message):
    described = json.loads(Tokenizer(models.BPE()).to_str()) | changes
    with pytest.raises(rushlight.Error, match=message):
        rushlight.Tokenizer(json.dumps(described))


def test_bert_drops_and_splits_at_the_same_characters():
    theirs = Tokenizer(models.WordPiece({"[UNK]": 0, "a": 1, "aa": 2}))
    theirs.normalizer, theirs.pre_tokenizer = normalizers.BertNormalizer(), pre.BertPreTokenizer()
    ours = rushlight.Tokenizer(theirs.to_str())
    for block in [*range(0xD8), *range(0xE0, 0x200), *range(0xE00, 0xE02), 0xF00, 0x10FF]:
        text = " ".join(f"a{chr(256 * block + low)}a" for low in range(256))
        assert ours.encode(text) == theirs.encode(text).ids, hex(256 * block)


def test_a_damaged_character_map_is_used_or_refused():
    described, draw = json.loads(KINDS["t5"]().to_str()), random.Random(0)
    whole = base64.b64decode(described["normalizer"]["precompiled_charsmap"])
    refusals = []
    for _ in range(20):
        damaged = bytearray(whole)
        for _ in range(10000):
            damaged[4 + draw.randrange(int.from_bytes(whole[:4], "little"))] = draw.randrange(256)
        described["normalizer"]["precompiled_charsmap"] = base64.b64encode(damaged).decode()
        try:
            rushlight.Tokenizer(json.dumps(described)).encode(" ".join(PIECES))
        except rushlight.Error as error:
            refusals.append(str(error))
    assert refusals
    assert all("precompiled_charsmap" in message for message in refusals)


def test_refuses_text_that_is_not_utf8():
    with pytest.raises(rushlight.Error, match="expected UTF-8, found the byte 0xed at offset 2"):
        rushlight.Tokenizer(byte_level().to_str()).encode("ab\ud800")


def test_a_long_run_of_combining_marks_is_refused():
    backend = Tokenizer(models.BPE({"a": 0}, []))
    backend.normalizer = normalizers.NFD()
    ours = rushlight.Tokenizer(backend.to_str())
    assert ours.encode("a" + "\u0301\u0316" * 128) == [0]
    with pytest.raises(rushlight.Error, match="256 combining marks"):
        ours.encode("a" + "\u0301\u0316" * 1_000_000)
