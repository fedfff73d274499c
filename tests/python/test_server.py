"""The openai client drives each endpoint, and gets what the same call gives in process."""

import json

import jsonschema
import numpy as np
import openai
import pydantic
import pytest
import soundfile
import torch
import transformers

import rushlight
from bench import speaker
from bench.pretrained import SENTENCES
from harness import checkpoints
from harness.server import CONTEXT, chat_file, post, serving

# The client calls the completions endpoint deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")

HELLO = [{"role": "user", "content": "Hello, wörld"}]
PLACE = {
    "type": "object",
    "properties": {"city": {"enum": ["Oslo", "Lima"]}, "metric": {"type": "boolean"}},
    "required": ["city", "metric"],
    "additionalProperties": False,
}
TOOLS = [
    {"type": "function", "function": {"name": x, "parameters": PLACE}} for x in ("rain", "sun")
]


def encoder(folder):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=400, num_hidden_layers=1, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    tokenizer = checkpoints.text_tokenizer(None)
    tokenizer.pad_token = tokenizer.eos_token
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("server")
    (path / "chat.rush").symlink_to(chat_file(tmp_path_factory.getbasetemp()))
    for name, make in (("vectors", encoder), ("speech", checkpoints.parakeet)):
        rushlight.pretrained.export(make(path / name)).save(path / f"{name}.rush")
    soundfile.write(path / "talk.flac", speaker.spoken(SENTENCES[0]), speaker.RATE)
    return path


@pytest.fixture(scope="module")
def server(folder):
    with serving(*folder.glob("*.rush")) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    return server.client


@pytest.fixture
def generator(folder):
    return rushlight.Generator(folder / "chat.rush", threads=1)


def chat(client, streams=False, **request):
    """The whole completion, which the client puts together if it is streamed."""
    request = {"model": "chat", "messages": HELLO, "max_tokens": 20} | request
    if not streams:
        return client.chat.completions.create(**request)
    state = openai.lib.streaming.chat.ChatCompletionStreamState()
    usage = {"include_usage": True}
    for chunk in client.chat.completions.create(**request, stream=True, stream_options=usage):
        assert chunk.object == "chat.completion.chunk"
        state.handle_chunk(chunk)
    return state.current_completion_snapshot


def test_models_are_named_by_their_files(client):
    assert [model.id for model in client.models.list()] == ["chat", "speech", "vectors"]
    assert client.models.retrieve("speech").id == "speech"
    for call in (lambda: client.models.retrieve("gpt"), lambda: chat(client, model="gpt")):
        with pytest.raises(openai.NotFoundError, match="chat, speech, vectors") as caught:
            call()
        assert caught.value.code == "model_not_found"


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize(
    ("standard", "extra"),
    [
        ({"temperature": 0}, {}),
        ({"temperature": 1.5, "top_p": 0.6, "seed": 3}, {}),
        ({"temperature": 1, "seed": 4}, {"top_k": 5, "repetition_penalty": 1.5}),
        ({"temperature": 1, "seed": 5}, {"min_p": 0.3, "no_repeat_ngram_size": 1}),
    ],
)
def test_a_chat_gives_the_generators_reply(client, generator, standard, extra, streams):
    expected = generator.chat(HELLO, max_tokens=20, **standard, **extra)
    reply = chat(client, streams, **standard, extra_body=extra)
    [choice] = reply.choices
    assert (choice.message.role, choice.message.content) == ("assistant", expected.text)
    assert choice.finish_reason == ("length" if expected.ending == "max tokens" else "stop")
    counts = expected.prompt_tokens, len(expected.tokens)
    usage = reply.usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (
        *counts,
        sum(counts),
    )


@pytest.mark.parametrize("streams", [False, True])
def test_a_reply_ends_where_it_is_told_to(client, streams):
    text = chat(client).choices[0].message.content
    stop = text[len(text) // 2 :]
    for given in (stop, ["never said", stop]):
        [choice] = chat(client, streams, stop=given).choices
        assert (choice.message.content, choice.finish_reason) == (text.partition(stop)[0], "stop")
    assert chat(client, streams, stop=text).choices[0].message.content == ""
    assert chat(client, max_tokens=None, max_completion_tokens=3).usage.completion_tokens == 3


def test_the_developer_is_the_system_and_parts_are_lines(client, generator):
    parts = [{"type": "text", "text": text} for text in ("Hello", "there")]
    given = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": parts}]
    plain = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hello\nthere"},
    ]
    expected = generator.chat(plain, max_tokens=20).text
    assert chat(client, messages=given).choices[0].message.content == expected


def test_a_reply_fits_its_response_format(client):
    class Answer(pydantic.BaseModel):
        is_sure: bool

    parsed = client.chat.completions.parse(model="chat", messages=HELLO, response_format=Answer)
    assert isinstance(parsed.choices[0].message.parsed, Answer)
    schema = {"type": "json_schema", "json_schema": {"name": "place", "schema": PLACE}}
    reply = chat(client, True, response_format=schema, max_tokens=200)
    jsonschema.validate(json.loads(reply.choices[0].message.content), PLACE)
    reply = chat(client, response_format={"type": "json_object"})
    assert isinstance(json.loads(reply.choices[0].message.content), dict)


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("name", [None, "rain", "sun"])
def test_a_tool_is_called_and_answered(client, name, streams):
    wanted = {"type": "function", "function": {"name": name}} if name else "required"
    request = {"tools": TOOLS, "max_tokens": 200, "parallel_tool_calls": False}
    [choice] = chat(client, streams, tool_choice=wanted, **request).choices
    [call] = choice.message.tool_calls
    assert choice.finish_reason == "tool_calls"
    assert call.function.name in ([name] if name else ["rain", "sun"])
    jsonschema.validate(json.loads(call.function.arguments), PLACE)

    def after(result):
        answer = {"role": "tool", "tool_call_id": call.id, "content": result}
        return chat(
            client, messages=[*HELLO, choice.message, answer], tools=TOOLS, tool_choice="none"
        )

    short, long = after("Dry."), after("Dry, but for a shower at noon.")
    assert not short.choices[0].message.tool_calls
    assert long.usage.prompt_tokens > short.usage.prompt_tokens


def test_completions_take_texts_and_tokens(client, generator):
    texts = ["Once upon", "A time"]
    tokens = [generator.tokenizer.encode(text) for text in texts]
    expected = [generator.generate(text, max_tokens=16).text for text in texts]
    for prompt, count in ((texts[0], 1), (tokens[0], 1), (texts, 2), (tokens, 2)):
        reply = client.completions.create(model="chat", prompt=prompt)
        assert [(x.index, x.text) for x in reply.choices] == [*enumerate(expected[:count])]
        assert reply.usage.prompt_tokens == sum(map(len, tokens[:count]))
        streamed = [""] * count
        for chunk in client.completions.create(model="chat", prompt=prompt, stream=True):
            streamed[chunk.choices[0].index] += chunk.choices[0].text
        assert streamed == expected[:count]


def test_a_stream_to_an_old_client_has_no_chunks(server):
    request = post("completions", {"model": "chat", "prompt": "A", "stream": True})
    with server.send(request.replace(b"HTTP/1.1", b"HTTP/1.0")) as connection:
        body = connection.makefile("rb").read().partition(b"\r\n\r\n")[2]
    assert body.startswith(b"data: {")
    assert body.endswith(b"}\n\ndata: [DONE]\n\n")


def test_what_cannot_change_the_answer_is_accepted(client):
    neutral = {
        "n": 1,
        "frequency_penalty": 0.0,
        "presence_penalty": 0,
        "logit_bias": {},
        "stop": [],
    }
    idle = {"user": "me", "metadata": {"a": "b"}, "logprobs": False, "tools": [], "audio": None}
    assert chat(client, **neutral, **idle).choices == chat(client).choices


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"n": 2}, "n"),
        ({"frequency_penalty": 0.5}, "frequency_penalty"),
        ({"logit_bias": {"5": 1}}, "logit_bias"),
        ({"logprobs": True}, "logprobs"),
        ({"reasoning_effort": "low"}, "reasoning_effort"),
        ({"extra_body": {"mirostat": 1}}, "mirostat"),
        ({"temperature": "hot"}, "temperature"),
        ({"temperature": -1}, "temperature"),
        ({"max_tokens": -1}, "max_tokens"),
        ({"model": "speech"}, "model"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "narrator", "content": ""}]}, "messages[0].role"),
        ({"messages": [HELLO[0] | {"name": "Ann"}]}, "messages[0].name"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "image_url"),
        ({"messages": [{"role": "user", "content": "\x01" * CONTEXT}]}, "context"),
        ({"tools": [{"type": "custom"}]}, "tools[0].type"),
        ({"tool_choice": "rain", "tools": TOOLS}, "tool_choice"),
        ({"response_format": {"type": "yaml"}}, "response_format.type"),
    ],
)
def test_a_chats_parameter_is_refused_by_name(client, changes, named, streams):
    with pytest.raises(openai.BadRequestError) as caught:
        chat(client, streams, **changes)
    assert caught.value.param == named or named in caught.value.body["message"]


@pytest.mark.parametrize(
    "changes", [{"echo": True}, {"suffix": "."}, {"logprobs": 0}, {"prompt": [-1]}, {"prompt": []}]
)
def test_a_completions_parameter_is_refused_by_name(client, changes):
    with pytest.raises(openai.BadRequestError) as caught:
        client.completions.create(**{"model": "chat", "prompt": "A"} | changes)
    assert [caught.value.param] == list(changes)


@pytest.mark.parametrize("encoding", [openai.omit, "float"], ids=["base64", "float"])
def test_embeddings_are_the_embedders_bit_for_bit(client, folder, encoding):
    embedder = rushlight.Embedder(folder / "vectors.rush", threads=1)
    tokenizer = checkpoints.text_tokenizer()
    for given, texts in ((SENTENCES[0], SENTENCES[:1]), (SENTENCES[:3], SENTENCES[:3])):
        reply = client.embeddings.create(model="vectors", input=given, encoding_format=encoding)
        rows = np.array([row.embedding for row in reply.data], np.float32)
        np.testing.assert_array_equal(rows, embedder.embed(texts))
        assert [row.index for row in reply.data] == [*range(len(texts))]
        assert reply.usage.prompt_tokens == sum(len(tokenizer.encode(text)) for text in texts)


@pytest.mark.parametrize("changes", [{"dimensions": 8}, {"input": [1, 2]}, {"input": ["a"] * 2049}])
def test_an_embeddings_parameter_is_refused_by_name(client, changes):
    with pytest.raises(openai.BadRequestError) as caught:
        client.embeddings.create(**{"model": "vectors", "input": "A"} | changes)
    assert [caught.value.param] == list(changes)


def transcribe(client, folder, **request):
    given = {"model": "speech", "file": folder / "talk.flac"} | request
    return client.audio.transcriptions.create(**given)


def test_a_transcription_comes_in_each_format(client, folder):
    expected = rushlight.Transcriber(folder / "speech.rush", threads=1).transcribe(
        folder / "talk.flac"
    )
    assert expected.words
    assert transcribe(client, folder, temperature=0.0).text == expected.text
    texts = {"text": expected.text + "\n", "srt": expected.srt(), "vtt": expected.vtt()}
    assert {name: transcribe(client, folder, response_format=name) for name in texts} == texts
    levels = ["word", "segment"]
    found = transcribe(
        client, folder, response_format="verbose_json", timestamp_granularities=levels
    )
    assert (found.text, found.duration) == (expected.text, expected.duration)
    times = [(x.text, x.start, x.end) for x in (*expected.segments, *expected.words)]
    segments = [(x.text, x.start, x.end) for x in found.segments]
    assert segments + [(x.word, x.start, x.end) for x in found.words] == times


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"prompt": "Names"}, "prompt"),
        ({"temperature": 0.5}, "temperature"),
        ({"language": "de"}, "language"),
        ({"stream": True}, "stream"),
        ({"include": ["logprobs"]}, "include"),
        ({"response_format": "diarized_json"}, "response_format"),
        ({"file": b"This is no sound."}, "expected"),
    ],
)
def test_a_transcriptions_parameter_is_refused_by_name(client, folder, changes, named):
    with pytest.raises(openai.BadRequestError, match=named):
        transcribe(client, folder, **changes)


def test_a_call_that_is_closed_early_says_so(client):
    parameters = {"properties": {"text": {"type": "string", "minLength": 5}}, "required": ["text"]}
    tools = [{"type": "function", "function": {"name": "say", "parameters": parameters}}]
    request = {"tools": tools, "tool_choice": "required", "parallel_tool_calls": False}
    [choice] = chat(client, max_tokens=75, **request).choices
    assert choice.finish_reason == "length"
    assert json.loads(choice.message.tool_calls[0].function.arguments)["text"]
    with pytest.raises(openai.BadRequestError, match="max_tokens"):
        chat(client, max_tokens=0, **request)
