"""Replies that must fit a schema, and tool calls. A model with random weights tries everything."""

import importlib.util
import json
import re
from pathlib import Path

import pytest

import rushlight
from harness.checkpoints import CHATML, Variants, edit_json, text_tokenizer
from harness.schemas import SCHEMAS, check, closed, text
from rushlight.pretrained._tool_format import tool_format

TRL = Path(importlib.util.find_spec("trl").origin).parent / "chat_templates"
QUESTION = [{"role": "user", "content": "Hi."}]
PARAMETERS = {
    "get": closed(city=text(maxLength=9), days={"type": ["integer", "null"], "minimum": 1}),
    "get_all": {"properties": {"on": {"type": "boolean"}, "ids": SCHEMAS["list"], "note": text()}},
}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": "Gets.", "parameters": schema}}
    for name, schema in PARAMETERS.items()
]


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    variants = Variants(tmp_path_factory.mktemp("structured"), vocab_size=408)
    edit_json(variants.folder / "config.json", max_position_embeddings=1024)
    return variants


@pytest.fixture(scope="module")
def generator(variants):
    return variants.generator()


def tokenizer_of(family):
    tokenizer = text_tokenizer((TRL / f"{family}.jinja").read_text())
    tokenizer.add_special_tokens({"extra_special_tokens": ["[TOOL_CALLS]", "[ARGS]", "<arg_key>"]})
    return tokenizer


@pytest.mark.parametrize("name", SCHEMAS)
def test_every_reply_fits(generator, name):
    replies = set()
    for seed in range(20):
        options = {"seed": seed, "temperature": 2, "max_tokens": 130 + 10 * seed}
        reply = generator.chat(QUESTION, json_schema=SCHEMAS[name], **options).text
        check(reply, SCHEMAS[name])
        replies.add(reply)
    assert len(replies) > 1


def test_a_reply_is_whole_within_any_limit_that_can_hold_one(generator):
    schema = SCHEMAS["steps"]
    with pytest.raises(rushlight.Error, match="max_tokens: the shortest reply") as refusal:
        generator.chat(QUESTION, json_schema=schema, max_tokens=3)
    least = int(re.search(r"takes (\d+)", str(refusal.value))[1])
    assert least <= len(generator.tokenizer.encode('{"steps":[],"answer":""}'))
    for limit in range(least, least + 30):
        options = {"seed": limit, "temperature": 2, "max_tokens": limit}
        check(generator.chat(QUESTION, json_schema=schema, **options).text, schema)


def chain(count, link):
    links = {f"d{at}": link({"$ref": f"#/$defs/d{at + 1}"}) for at in range(count)}
    return {"$defs": links | {f"d{count}": {}}, "$ref": "#/$defs/d0"}


@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        ({"items": {"not": {}}}, r'\$.items.not: the keyword "not"'),
        ({"uniqueItems": True}, '"uniqueItems"'),
        ({"format": "regex"}, 'format "regex"'),
        ({"pattern": r"(a)\1"}, r"escape \\1"),
        ({"pattern": "(" * 9999}, "nest too deeply"),
        ({"pattern": "a.{30}$", "maxLength": 99}, "too large"),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, '"oneOf"'),
        ({"$ref": "other.json"}, "only a reference to"),
        ({"$ref": "#/$defs/none"}, "leads nowhere"),
        ({"anyOf": [{"$ref": "#"}]}, "cycle"),
        (closed(next={"$ref": "#"}), "no value"),
        ({"type": "integer", "minimum": 1.2, "maximum": 1.8}, "no value"),
        ({"type": "string", "minLength": 10**8}, "max_tokens"),
        (chain(14, lambda ref: {"anyOf": [ref, ref]}), "alternatives"),
        (chain(14, lambda ref: {"allOf": [ref] * 9}), "too many steps"),
        ({"const": [1e-300] * 9000}, "constants are too long"),
        ({"title": "x" * 2**20}, "at most 1048576 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(generator, schema, problem):
    with pytest.raises(rushlight.Error, match=problem):
        generator.chat(QUESTION, json_schema=schema)


def check_calls(result):
    assert result.tool_calls and not result.text
    for call in result.tool_calls:
        assert re.fullmatch("[a-zA-Z0-9]{9}", call.id)
        check(call.arguments, PARAMETERS[call.name] | {"type": "object"})
    assert len({call.id for call in result.tool_calls}) == len(result.tool_calls)


@pytest.mark.parametrize(
    "family", ["smollm2", "qwen3", "qwen3_coder", "glm4_7", "llama3_1", "mistral_medium_3_5"]
)
def test_calls_fit_their_tools(variants, family):
    tokenizer = tokenizer_of(family)
    form = {"tools": tool_format(tokenizer)}
    tokenizer.chat_template = CHATML  # The families' own prompts would fill the context.
    generator = variants.generator(tokenizer, task=form)
    names = set()
    for seed in range(20):
        options = {"tools": TOOLS, "seed": seed, "temperature": 2, "max_tokens": 150}
        result = generator.chat(QUESTION, tool_choice="required", **options)
        check_calls(result)
        names.update(call.name for call in result.tool_calls)
    assert names == PARAMETERS.keys()
    first, again = (generator.chat(QUESTION, tool_choice="get", **options) for _ in range(2))
    assert [call.name for call in first.tool_calls] == ["get"]
    assert first.tool_calls[0].id == again.tool_calls[0].id
    with pytest.raises(rushlight.Error, match='tool_choice: found "put"'):
        generator.chat(QUESTION, tool_choice="put", **options)


def test_without_a_form_calls_and_answers_become_plain_messages(generator):
    call = {"id": "a", "type": "function", "function": {"name": "f", "arguments": '{"x": 1}'}}
    answer = {"role": "tool", "tool_call_id": "a", "content": "2"}
    turns = [{"role": "assistant", "content": "", "tool_calls": [call]}, answer, answer]
    response = "<tool_response>\n2\n</tool_response>"
    written = '<tool_call>\n{"name": "f", "arguments": {"x": 1}}\n</tool_call>'
    plain = [
        {"role": "assistant", "content": written},
        {"role": "user", "content": f"{response}\n\n{response}"},
    ]
    ours, expected = (generator.chat(QUESTION + each, max_tokens=20) for each in (turns, plain))
    assert ours.tokens == expected.tokens


@pytest.mark.parametrize(
    "family",
    [
        *("qwen2_5", "qwen3", "qwen3_coder", "qwen3_6", "glm4moe", "glm5", "gptoss", "laguna"),
        *("llama3_2", "mistral_nemo", "mistral_large_4", "nemotron_3_nano", "lfm3"),
    ],
)
def test_a_form_gives_the_templates_own_text(family):
    tokenizer = tokenizer_of(family)
    form = tool_format(tokenizer)

    def spelled(*texts):
        pieces = [piece for each in texts for piece in each]
        return "".join(x if isinstance(x, str) else tokenizer.decode([x]) for x in pieces)

    arguments = json.dumps({"city": "Oslo"})
    if pairs := form.get("pairs"):
        arguments = spelled(
            pairs["before_key"], ["city"], pairs["after_key"], ["Oslo"], pairs["after_value"]
        )
    start = spelled(form["trigger"], form["before_name"], ["get"], form["after_name"])
    function = {"name": "get", "arguments": {"city": "Oslo"}}
    call = {"id": "call00001", "type": "function", "function": function}
    turns = [*QUESTION, {"role": "assistant", "content": "", "tool_calls": [call]}]
    written = tokenizer.apply_chat_template(turns, tools=TOOLS, tokenize=False)
    assert start + arguments + spelled(form["after_arguments"], form["end"]) in written


@pytest.mark.parametrize(
    ("family", "role"), [("smollm2", "system"), ("gemma4", "system"), ("gemma", "user")]
)
def test_other_templates_get_the_plain_form(family, role):
    assert tool_format(tokenizer_of(family)) == {"listing_role": role}


@pytest.mark.full
def test_smollm2_gives_valid_json_for_100_prompts():
    program = rushlight.pretrained.export("HuggingFaceTB/SmolLM2-135M-Instruct", quantize="int4")
    generator = rushlight.Generator(program)
    topics = ["a baker", "Oslo", "the moon", "a football match", "two cats", "π", "a poem"]
    for seed in range(100):
        schema = list(SCHEMAS.values())[seed % len(SCHEMAS)]
        prompt = f"Describe {topics[seed // len(SCHEMAS) % len(topics)]} in JSON."
        options = {"json_schema": schema, "seed": seed, "temperature": 0.8, "max_tokens": 160}
        check(generator.chat([{"role": "user", "content": prompt}], **options).text, schema)
    check_calls(generator.chat(QUESTION, tools=TOOLS, tool_choice="required", max_tokens=100))
