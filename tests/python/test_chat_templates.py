"""A chat template gives transformers' text, and each byte is known to be its own or not."""

import importlib.util
import json
import re
import warnings
from pathlib import Path

import pytest

import rushlight
from harness import checkpoints
from rushlight import _native
from rushlight.pretrained._chat import chat_format, described

TRL = Path(importlib.util.find_spec("trl").origin).parent / "chat_templates"
#: The others in that folder are these, changed for training or revised a little.
PUBLISHED = [
    path for path in sorted(TRL.glob("*.jinja")) if not re.search(r"_training|_v\d+$", path.stem)
]
#: It is in all that is given to a template, and in no template.
SIGN = "§"
WEATHER = {
    "name": "weather§",
    "description": 'Says "how" it\'s <outside>.\n§',
    "parameters": {
        "type": "object",
        "properties": {
            "city§": {"type": "string", "description": "Zürich§", "enum": ["a§", "b"]},
            "days": {"type": "array", "description": "§", "items": {"type": "integer"}},
            "at": {
                "type": "object",
                "description": "§",
                "properties": {"x": {"type": "number", "description": "§", "default": 1.5}},
            },
        },
        "required": ["city§"],
    },
}
TOOLS = [{"type": "function", "function": each} for each in (WEATHER, WEATHER | {"name": "b"})]


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def call(number, **arguments):
    function = {"name": "weather§", "arguments": {"city§": 'Zü"rich§\n', **arguments}}
    return {"id": f"call0000{number}", "type": "function", "function": function}


def answer(number):
    return said("tool", '{"degrees§": 21}', tool_call_id=f"call0000{number}", name="weather§")


ASKED, REPLIED = said("user", " Is 2 > 1?§\n"), said("assistant", "<think>\n§\n</think>\n\nYes§ ")
SYSTEM = said("system", "\u3000Be brief§ /no_think")
CALLED = said("assistant", "", tool_calls=[call(1, days=[1, 2], at={"x": 0.5, "y": None})])
CALLED_TWICE = said("assistant", "Wait§", tool_calls=[call(1, on=True), call(2)])
#: Messages, tools and variables.
CONVERSATIONS = {
    "plain": ([ASKED], None, {}),
    "turns": ([ASKED, REPLIED, ASKED], None, {}),
    "system": ([SYSTEM, ASKED, REPLIED, ASKED], None, {}),
    "any order": (
        [REPLIED, ASKED, said("user", ""), SYSTEM, said("critic§", "§"), ASKED],
        None,
        {},
    ),
    "tools": ([SYSTEM, ASKED], TOOLS, {}),
    "a call": ([ASKED, CALLED, answer(1)], TOOLS, {}),
    "two calls": ([ASKED, CALLED_TWICE, answer(2), answer(1), REPLIED, ASKED], TOOLS, {}),
    "continued": ([ASKED, said("assistant", "It§ is ")], None, {}),
    "continued from nothing": ([ASKED, said("assistant", "")], None, {}),
    "variables": ([ASKED], None, {"enable_thinking": False, "reasoning_effort": "low"}),
}


@pytest.fixture(scope="module")
def tokenizer():
    return checkpoints.text_tokenizer()


def native(tokenizer, source):
    tokenizer.chat_template = source
    return _native.ChatTemplate(json.dumps(described(tokenizer)))


def pieces_of(template, messages, tools=None, variables=None):
    # A message has no name of its own: the tool's is found from the call.
    given = [{key: value for key, value in each.items() if key != "name"} for each in messages]
    texts = (json.dumps(each) if each else "" for each in (tools, variables))
    return template.render(json.dumps(given), *texts)


def text_of(*arguments):
    return "".join(text for text, _ in pieces_of(*arguments))


def agrees(tokenizer, template, messages, tools, variables):
    """Asserts that both give the same text, or that both refuse. Returns whether they gave one."""
    continues = messages[-1]["role"] == "assistant"
    options = {"add_generation_prompt": not continues, "continue_final_message": continues}
    try:
        pieces = pieces_of(template, messages, tools, variables)
    except rushlight.Error:
        pieces = None
    try:
        expected = tokenizer.apply_chat_template(
            messages, tools=tools, tokenize=False, **options, **variables
        )
    except Exception:
        assert pieces is None
        return False
    if pieces is None or "".join(text for text, _ in pieces) != expected:
        # This shows the error, and allows for a clock that has moved on.
        assert text_of(template, messages, tools, variables) == expected
    assert not any(SIGN in text for text, is_own in pieces if is_own)
    return True


def test_there_are_many_families():
    assert len({re.match("[a-z]+", path.stem)[0] for path in PUBLISHED}) >= 15


@pytest.mark.parametrize("path", PUBLISHED, ids=lambda path: path.stem)
def test_a_published_template(tokenizer, path):
    template = native(tokenizer, path.read_text())
    rendered = [agrees(tokenizer, template, *each) for each in CONVERSATIONS.values()]
    assert any(rendered)


VARIABLES = {
    "s": " Straße ΟΔΟΣ İ,ǆ 'o-k' (a)\r\n\n\t\x1f\x7f\xa0😀 § ",
    "d": {"b": 1, "A": [1.0, 1e16, 1e-5, None, True], "items": "'\"§", "pop": 2, "e": {}},
    "people": [{"n": "b", "v": [2]}, {"n": "A", "v": [3]}, {"n": "a", "v": [1], "x": 0}],
    "n": -7,
}
#: A template on each line.
CASES = (Path(__file__).parents[1] / "data/jinja_cases.txt").read_text().splitlines()
SPACED = "  {% if n %}\n a\n  {%+ endif +%}\n{#- x -#} {% raw %}{{ a }}{% endraw %}\n"


@pytest.mark.parametrize("source", [*CASES, SPACED])
def test_the_language(tokenizer, source):
    assert agrees(tokenizer, native(tokenizer, source), [ASKED], None, VARIABLES)


@pytest.mark.parametrize(
    "expression",
    ["missing.x", "missing + 1", "s + 1", "1 / 0", "[].append(1)", "d.update(a=1)", "1 < 'a'",
     "missing | tojson", "[1] | select | length", "1 in s", "none | list", "range(100001)"],
)  # fmt: skip
def test_what_jinja_refuses_is_refused(tokenizer, expression):
    template = native(tokenizer, f"{{{{ {expression} }}}}")
    assert not agrees(tokenizer, template, [ASKED], None, VARIABLES)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("('<' + c + '>')[:3] ~ c[::-1]", "<«a, b,a»"),
        ("c.replace(',', '<x>') ~ '<y>'.replace('y', c[0])", "«a»<x>«b »<«a»>"),
        ("('<' ~ c).split(',') | map('trim') | map('upper') | join('|')", "<«A»|«B»"),
        ("{'k': c, 'j': '\"'} | tojson", '{"k": «"a,b "», "j": "\\""}'),
        ("[given] | tojson ~ [given]", "[«[1, null]»][«[1, None]»]"),
        ("'<{}|%s>'.format(c) % (given[0] + 1)", "<«a,b »|«2»>"),
        ("'<' ~ c | length ~ strftime_now(c) ~ {'a': '>'}[c[0]]", "<4«a,b »>"),
        ("'<|' + messages[0].role + '|><|' + messages[1].role + '|>'", "<|user|><|«end»|>"),
    ],
)
def test_each_byte_keeps_its_origin(tokenizer, expression, expected):
    template = native(tokenizer, f"{{% set c = messages[0].content %}}{{{{ {expression} }}}}")
    pieces = pieces_of(
        template, [said("user", "a,b "), said("end", "")], None, {"given": [1, None]}
    )
    assert "".join(text if is_own else f"«{text}»" for text, is_own in pieces) == expected


def repeated(start, step, times=10**5, end=""):
    loop = f"{{% for _ in range({times}) %}}{{% set ns.x = {step} %}}{{% endfor %}}"
    return f"{{% set ns = namespace(x={start}) %}}{loop}{end}"


@pytest.mark.parametrize(
    ("source", "limit"),
    [
        (
            "{% set r = range(99) %}" + "{% for a in r %}" * 5 + "{% endfor %}" * 5,
            "steps",
        ),
        (repeated("0", "[ns.x, ns.x]", 60, "{{ ns.x == ns.x }}"), "steps"),
        ("{{ 'a' * 10**5 ~ 'b' in ('a' * 1000) * 1000 }}", "steps"),
        ("{{ 1 ** (10**18) }}", "steps"),
        (repeated("'a'", "ns.x ~ ns.x"), "a text has more than 16 MiB"),
        ("{{ [1] | tojson(indent=10**12) }}", "a text has more than 16 MiB"),
        (repeated("[0]", "ns.x + ns.x"), "a list has more than 1000000 items"),
        ("{% set a = 'a' * 10**6 %}" + repeated("[]", "ns.x + [a ~ 1]"), "256 MiB of memory"),
        (repeated("0", "[ns.x]"), "nested more than 100 deep"),
        (repeated("0", "[ns.x].index"), "nested more than 100 deep"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recurses more than 400 deep"),
        ("{{ 1" + " + 1" * 200 + " }}", "nested more than 200 deep"),
        ("{{ 2 ** 64 }}", "more than 64 bits"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_template_is_bounded(tokenizer, source, limit):
    tokenizer.chat_template = source
    with pytest.warns(UserWarning, match=f"--chat will not work.*{limit}"):
        chat_format(tokenizer)


def test_long_chains_and_long_chats_are_within_the_limits(tokenizer):
    assert text_of(native(tokenizer, repeated("0", "namespace(x=ns.x)", end="a")), [ASKED]) == "a"
    turns = [said("user", "é" * 1000), said("assistant", "b " * 500)] * 1000
    template = native(tokenizer, (TRL / "qwen3.jinja").read_text())
    assert agrees(tokenizer, template, [*turns, ASKED], TOOLS, {})


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("{{ tools | batch(2) }}", "the filter 'batch'"),
        ("{{ tools is escaped }}", "the test 'escaped'"),
        ("{{ 'a'.zfill(2) }}", "the method 'zfill'"),
        ("{% include 'a' %}", "the statement 'Include'"),
        ("{% for a in tools recursive %}{% endfor %}", "a recursive loop"),
        ("{% macro f() %}{{ varargs }}{% endmacro %}", "a macro's 'varargs'"),
    ],
)
def test_what_is_not_supported_is_named(tokenizer, source, name):
    tokenizer.chat_template = f"{{{{ messages[0].content }}}}{{% if tools %}}{source}{{% endif %}}"
    with pytest.warns(UserWarning, match=f"will be refused.*{name}"):
        template = _native.ChatTemplate(json.dumps(chat_format(tokenizer)))
    assert text_of(template, [ASKED]) == ASKED["content"]
    with pytest.raises(rushlight.Error, match=f"{name}.* is not supported"):
        text_of(template, [ASKED], TOOLS)


def test_a_template_that_leaves_the_message_out_is_refused(tokenizer):
    tokenizer.chat_template = "{% for part in messages[0].content %}{{ part.text }}{% endfor %}"
    with pytest.warns(UserWarning, match="--chat will not work.*leaves the user's message out"):
        found = chat_format(tokenizer)
    with pytest.raises(rushlight.Error, match="cannot chat with this model"):
        _native.ChatTemplate(json.dumps(found))


def test_tools_choose_among_named_templates(tokenizer):
    plain = "{{ messages[0].content }}"
    tokenizer.chat_template = {"default": plain, "tool_use": plain + "{{ tools }}", "rag": "{{"}
    with warnings.catch_warnings(action="error"):
        template = _native.ChatTemplate(json.dumps(chat_format(tokenizer)))
    assert all(agrees(tokenizer, template, [ASKED], tools, {}) for tools in (None, TOOLS))


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (([],), "at least one message"),
        (([ASKED, CALLED],), "expected their answers"),
        (([ASKED], {"a": 1}), "tools: expected an array"),
        (([ASKED], None, {"messages": []}), "'messages' cannot be set"),
        (([ASKED, REPLIED],), "cannot be continued"),
        (([SYSTEM],), "the chat template: No system"),
    ],
)
def test_a_bad_request_is_refused(tokenizer, arguments, problem):
    source = "{{ raise_exception('No system') if messages[0].role == 'system' }}"
    with pytest.raises(rushlight.Error, match=problem):
        text_of(native(tokenizer, source), *arguments)


def affixes(role, **more):
    return {"prefix": f"<{role}>", "suffix": "</>", "trims": role == "user", **more}


#: The "chat" of a file of format 1, and the template that it stands for.
AFFIXES = {
    "opening": "^<user>",
    "system": affixes("system", prefix="^<system>", suffix="</><user>"),
    "user": affixes("user"),
    "assistant": affixes("assistant", drops=r"\A[\s\S]*</think>\n*"),
    "reply": "<assistant>",
}
AFFIXED = (
    "^{% for m in messages %}<{{ m.role }}>{% if m.role == 'user' %}{{ m.content | trim }}"
    "{% else %}{{ m.content.split('</think>')[-1].lstrip('\n') }}{% endif %}</>{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)


def test_prefixes_and_suffixes_take_any_order_that_they_can_describe(tokenizer):
    tokenizer.chat_template, template = AFFIXED, _native.ChatTemplate(json.dumps(AFFIXES))
    for messages in (
        [ASKED, REPLIED, ASKED],
        [SYSTEM, ASKED, ASKED],
        [SYSTEM, REPLIED, REPLIED, ASKED],
        [REPLIED, ASKED, said("assistant", "It is ")],
    ):
        assert agrees(tokenizer, template, messages, None, {})
    for messages in ([ASKED, SYSTEM, ASKED], [ASKED, answer(1)], [ASKED, CALLED, ASKED]):
        with pytest.raises(rushlight.Error, match="no place for message 1"):
            text_of(template, messages)
    unclosed = _native.ChatTemplate(json.dumps(AFFIXES | {"user": affixes("user", suffix="")}))
    with pytest.raises(rushlight.Error, match="no place for message 1, whose role is 'user'"):
        text_of(unclosed, [ASKED, ASKED])


def test_prefixes_and_suffixes_keep_their_dates_and_refusals(tokenizer):
    more = {"opening": "^@<user>", "dates": {"@": "%Y"}, "user": affixes("user", refuses=["", "/"])}
    template = _native.ChatTemplate(json.dumps(AFFIXES | more))
    tokenizer.chat_template = AFFIXED.replace("^", "^{{ strftime_now('%Y') }}")
    assert agrees(tokenizer, template, [ASKED], None, {})
    for content, problem in ((" ", "is empty"), ("a/b", 'has "/"')):
        with pytest.raises(rushlight.Error, match=f"the user's message {problem}"):
            text_of(template, [said("user", content)])
