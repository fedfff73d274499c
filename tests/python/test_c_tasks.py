"""The tasks' C API gives what Python's does."""

import ctypes as c
import json
import re
import subprocess
import threading

import numpy as np
import pytest
import soundfile
import torch
import transformers
from PIL import Image

import rushlight
from bench.options import ROOT
from bench.speaker import speech_of
from harness import checkpoints, ctc

LIB = ROOT / "build/dev/lib"
INVALID_ARGUMENT, INVALID_FILE, CANCELLED = 1, 2, 7
size, text, pointer = c.c_size_t, c.c_char_p, c.c_void_p


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


Call = struct(id=text, name=text, arguments=text)
Message = struct(role=text, content=text, calls=c.POINTER(Call), call_count=size, answers=text)
OnText = c.CFUNCTYPE(c.c_int32, pointer, pointer, size)
integer, real = c.POINTER(c.c_int64), c.POINTER(c.c_double)
Options = struct(
    size=size, max_tokens=integer, temperature=real, top_k=integer, top_p=real, min_p=real,
    repetition_penalty=real, no_repeat_ngram_size=integer, seed=integer, stop=c.POINTER(text),
    stop_count=size, ignore_stop_tokens=c.c_int32, no_speculation=c.c_int32, json_schema=text,
    tools=text, tool_choice=text, template_variables=text, on_text=OnText, context=pointer,
)  # fmt: skip
Generation = struct(
    text=pointer, text_size=size, tokens=integer, token_count=size, calls=c.POINTER(Call),
    call_count=size, ending=c.c_int32, prompt_tokens=c.c_int64,
)  # fmt: skip
Label = struct(name=text, score=c.c_float)
Pixels = struct(pixels=pointer, width=c.c_int32, height=c.c_int32)
Timed = struct(text=text, start=c.c_double, end=c.c_double)
OnWords = c.CFUNCTYPE(c.c_int32, pointer, c.POINTER(Timed), size)
Listening = struct(
    size=size, language=text, timestamps=c.c_int32, on_progress=pointer, on_words=OnWords,
    context=pointer,
)  # fmt: skip
Transcript = struct(
    text=text, language=text, duration=c.c_double, segments=c.POINTER(Timed), segment_count=size,
    words=c.POINTER(Timed), word_count=size,
)  # fmt: skip


class Failure(Exception):
    pass


def call(name, *arguments):
    library = c.CDLL(LIB / "librushlight_toolkit.so")
    library.rushlight_last_error.restype = text
    status = getattr(library, f"rushlight_{name}")(*arguments)
    if status != 0 and name not in ("close_task", "cancel_task"):
        raise Failure(status, library.rushlight_last_error().decode())


def results(name, *arguments, kinds):
    places = [kind() for kind in kinds]
    call(name, *arguments, *map(c.byref, places))
    return places


@pytest.fixture
def make():
    tasks = []

    def make(kind, path):
        [model] = results("open", bytes(path), None, kinds=[pointer])
        tasks.extend(results(f"make_{kind}", model, kinds=[pointer]))
        return tasks[-1]

    yield make
    for task in tasks:
        call("close_task", task)


def exported(folder):
    rushlight.pretrained.export(folder).save(folder / "model.rush")
    return folder / "model.rush"


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return exported(checkpoints.language_model(tmp_path_factory.mktemp("llama"), "llama"))


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    """A classifier, and an encoder without its head."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.BertConfig(
        vocab_size=400, num_hidden_layers=1, initializer_range=0.5, **sizes
    )
    model, files = transformers.BertForSequenceClassification(config), []
    for each in (model, model.bert):
        folder = tmp_path_factory.mktemp("bert")
        each.save_pretrained(folder)
        checkpoints.text_tokenizer(None).save_pretrained(folder)
        files.append(exported(folder))
    return files


def options(**given):
    kinds = dict(Options._fields_)
    numbers = {
        name: c.pointer(kinds[name]._type_(value))
        for name, value in given.items()
        if kinds[name] in (integer, real)
    }
    return c.byref(Options(size=c.sizeof(Options), **given | numbers))


def generated(name, *arguments):
    return results(name, *arguments, kinds=[c.POINTER(Generation)])[0].contents


def test_generating(make, llama):
    task, python = make("generator", llama), rushlight.Generator(llama)
    tokens, count = results("tokenize", task, b"Hello there", 1, kinds=[integer, size])
    assert tokens[: count.value] == python.tokenizer.encode("Hello there")
    assert results("detokenize", task, tokens, count, kinds=[text])[0].value == b"Hello there"

    settings = {"max_tokens": 20, "temperature": 1.5, "min_p": 0.05, "seed": 3, "top_k": 30}
    settings |= {"top_p": 0.9, "repetition_penalty": 1.2, "no_repeat_ngram_size": 2}
    pieces = []
    on_text = OnText(lambda _, piece, count: pieces.append(c.string_at(piece, count)) or 1)
    found = generated("generate", task, b"Hello", options(**settings, on_text=on_text))
    expected = python.generate("Hello", **settings)
    assert found.tokens[: found.token_count] == expected.tokens
    assert b"".join(pieces) == c.string_at(found.text, found.text_size) == expected.text.encode()
    assert generated("generate", task, b"Hello", options(on_text=OnText(lambda *_: 0))).ending == 4


def test_chatting_with_tools(make, llama):
    task, python = make("generator", llama), rushlight.Generator(llama)
    schema = {"type": "object", "properties": {"on": {"type": "boolean"}}, "required": ["on"]}
    tools = json.dumps([{"type": "function", "function": {"name": "f", "parameters": schema}}])
    settings = options(max_tokens=90, tools=tools.encode(), tool_choice=b"f")
    found = generated("chat", task, c.byref(Message(b"user", b"Hi")), size(1), settings)
    [expected] = python.chat("Hi", max_tokens=90, tools=tools, tool_choice="f").tool_calls
    assert [(x.name, x.arguments) for x in found.calls[: found.call_count]] == [
        (b"f", expected.arguments.encode())
    ]


def test_another_thread_cancels(make, llama):
    task = make("generator", llama)

    def cancel(*_):
        thread = threading.Thread(target=call, args=("cancel_task", task))
        thread.start()
        thread.join()
        return 1

    with pytest.raises(Failure) as failure:
        generated("generate", task, b"Hi", options(ignore_stop_tokens=1, on_text=OnText(cancel)))
    assert failure.value.args[0] == CANCELLED
    found = generated("generate", task, b"Hi", options(max_tokens=5))
    expected = rushlight.Generator(llama).generate("Hi", max_tokens=5)
    assert found.tokens[: found.token_count] == expected.tokens


def test_misuse_is_named(make, llama):
    task = make("tokenizer", llama)
    for status, message, action in [
        (INVALID_FILE, "found one for text generation", lambda: make("embedder", llama)),
        (INVALID_ARGUMENT, "expected a generator", lambda: generated("generate", task, b"", None)),
        (INVALID_ARGUMENT, "expected a task", lambda: generated("generate", None, b"", None)),
        (INVALID_ARGUMENT, "expected a text", lambda: call("tokenize", task, None, 1, None, None)),
        (INVALID_ARGUMENT, "UTF-8", lambda: call("tokenize", task, b"\xff", 1, None, None)),
    ]:
        with pytest.raises(Failure, match=message) as failure:
            action()
        assert failure.value.args[0] == status


def test_embedding_and_classifying_texts(make, bert):
    texts = ["The night train", "Bread"]
    native = (text * 2)(*(each.encode() for each in texts))
    rows, width = results(
        "embed", make("embedder", bert[1]), native, size(2), kinds=[c.POINTER(c.c_float), size]
    )
    expected = rushlight.Embedder(bert[1]).embed(texts)
    np.testing.assert_array_equal(np.ctypeslib.as_array(rows, (2, width.value)), expected)
    task, kinds = make("classifier", bert[0]), [c.POINTER(Label), size]
    labels, count = results("classify", task, native, native, size(2), kinds=kinds)
    expected = rushlight.Classifier(bert[0]).classify((texts[1], texts[1]))
    assert_same_labels(labels[count.value : 2 * count.value], expected)


def assert_same_labels(found, expected):
    assert [x.name.decode() for x in found] == [x.label for x in expected]
    assert [x.score for x in found] == pytest.approx([x.score for x in expected], abs=1e-5)


def test_classifying_a_photo(make, tmp_path):
    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], num_labels=5)
    transformers.ResNetForImageClassification(config).save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path)
    path, photo = exported(tmp_path), tmp_path / "photo.jpg"
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (40, 60, 3), np.uint8)).save(photo)
    task, file = make("classifier", path), photo.read_bytes()
    for name, source in (("read_image", [bytes(photo)]), ("decode_image", [file, size(len(file))])):
        [image] = results(name, task, *source, kinds=[Pixels])
        assert (image.width, image.height) == (60, 40)
        labels, count = results(
            "classify_image", task, c.byref(image), kinds=[c.POINTER(Label), size]
        )
        assert_same_labels(labels[: count.value], rushlight.Classifier(path).classify(photo))


def test_transcribing(make, tmp_path):
    path = exported(ctc.checkpoint(tmp_path))
    sound = speech_of(6).astype(np.float32)
    soundfile.write(tmp_path / "sound.wav", sound, 16000, "FLOAT")
    task, samples = make("transcriber", path), [pointer(sound.ctypes.data), size(len(sound))]
    expected = rushlight.Transcriber(path).transcribe(sound, 16000)
    assert expected.words

    def transcript(name, *arguments):
        return results(name, task, *arguments, kinds=[c.POINTER(Transcript)])[0].contents

    assert transcript("transcribe", *samples, 16000, 1, None).text.decode() == expected.text
    found = transcript("transcribe_file", bytes(tmp_path / "sound.wav"), None)
    assert [x.end for x in found.words[: found.word_count]] == pytest.approx(
        [x.end for x in expected.words], abs=1e-3
    )

    heard = []
    on_words = OnWords(lambda _, words, count: heard.extend(x.text for x in words[:count]) or 1)
    call("start_live", task, 16000, 1, c.byref(Listening(c.sizeof(Listening), on_words=on_words)))
    call("feed", task, *samples)
    assert heard
    found = transcript("finish_live")
    assert heard == [x.text for x in found.words[: found.word_count]]

    on_words = OnWords(lambda *_: 0)
    call("start_live", task, 16000, 1, c.byref(Listening(c.sizeof(Listening), on_words=on_words)))
    with pytest.raises(Failure) as failure:
        call("feed", task, *samples)
    assert failure.value.args[0] == CANCELLED


def test_the_examples_need_only_the_text_library(llama, bert, tmp_path):
    def output_of(*command, **options):
        return subprocess.check_output(command, cwd=tmp_path, **options).decode()

    for name in ("chat", "search"):
        flags = ["-Wall", "-Werror", f"-I{ROOT}/include", f"-L{LIB}", f"-Wl,-rpath,{LIB}"]
        source = ROOT / f"examples/embed/{name}.c"
        output_of("cc", source, *flags, "-lrushlight_text", "-lm", "-o", name)
    needed = set(re.findall(r"lib(\S+?)\.so\S* =>", output_of("ldd", "./chat")))
    system = {"c", "m", "dl", "pthread", "gcc_s", "stdc++"}
    assert needed - system <= {"rushlight_text", "fmt", "simdjson", "pcre2-8", "utf8proc"}
    assert "rushlight::compile" not in output_of("nm", "-DC", LIB / "librushlight_text.so")

    reply = rushlight.Generator(llama).chat("Hi", max_tokens=128).text
    assert output_of("./chat", llama, input=b"Hi\n") == f"{reply}\n"
    found = output_of("./search", bert[1], "Bread", "The night train", "Bread", "Rain")
    assert found == "1.000 Bread\n"
