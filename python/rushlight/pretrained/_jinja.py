"""Parses a chat template with Jinja's own parser, into the tree that docs/chat.md describes."""

from collections.abc import Iterable
from typing import Any

import jinja2
from jinja2 import ext, idtracking, nodes, parser

#: A constant, or a list of a node's kind, perhaps a name, and its children.
Tree = Any

_COMPARISONS = {
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "lteq": "<=",
    "gt": ">",
    "gteq": ">=",
    "in": "in",
    "notin": "not in",
}
_UNDEFINED = ["choose", False, None]


class _GenerationTag(ext.Extension):
    """transformers' tag, which only tells training where the assistant's text is."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: parser.Parser) -> nodes.Node:
        next(parser.stream)
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


def tree_of(source: str) -> Tree:
    environment = jinja2.Environment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTag, ext.loopcontrols]
    )
    template = environment.parse(source)
    # A variable that is set at the top level before it is read there hides the caller's from the
    # start, even in the loops and macros that come earlier.
    hidden = [
        ["set", ["name", name], _UNDEFINED]
        for symbols in [idtracking.symbols_for_node(template)]
        for name, symbol in sorted(symbols.refs.items())
        if symbols.loads[symbol][0] == idtracking.VAR_LOAD_UNDEFINED
    ]
    return ["block", *hidden, _block(template.body)]


def _each(parts: Iterable[nodes.Node | None]) -> list[Tree]:
    return [None if part is None else _expression(part) for part in parts]


def _block(body: Iterable[nodes.Node]) -> Tree:
    parts = [tree for node in body for tree in _statements(node)]
    return parts[0] if len(parts) == 1 else ["block", *parts]


def _statements(node: nodes.Node) -> list[Tree]:
    match node:
        case nodes.Output():
            return _each(node.nodes)
        case nodes.If():
            branches = [(_expression(each.test), _block(each.body)) for each in (node, *node.elif_)]
            return [["if", *(part for branch in branches for part in branch), _block(node.else_)]]
        case nodes.For(recursive=True):
            return [["unsupported", "a recursive loop"]]
        case nodes.For():
            test = True if node.test is None else _expression(node.test)
            heading = _each((node.target, node.iter))
            return [["for", *heading, test, _block(node.body), _block(node.else_)]]
        case nodes.Assign():
            return [["set", *_each((node.target, node.node))]]
        case nodes.AssignBlock():
            return [["set", _expression(node.target), _filtered(node.filter, node.body)]]
        case nodes.FilterBlock():
            return [_filtered(node.filter, node.body)]
        case nodes.Macro():
            return [["set", ["name", node.name], _macro(node)]]
        case nodes.CallBlock():
            return [_call(["call", _expression(node.call.node)], node.call, caller=_macro(node))]
        case nodes.With():
            given = ["set", ["tuple", *_each(node.targets)], ["tuple", *_each(node.values)]]
            return [["scope", ["block", given, _block(node.body)]]]
        case nodes.Scope():
            return [["scope", _block(node.body)]]
        case nodes.Break():
            return [["break"]]
        case nodes.Continue():
            return [["continue"]]
    return [["unsupported", f"the statement '{type(node).__name__}'"]]


def _macro(node: nodes.Macro | nodes.CallBlock) -> Tree:
    """Each parameter is a keyword, with its default if it has one."""
    defaults: list[list[Any]] = [[]] * (len(node.args) - len(node.defaults))
    defaults += [[x] for x in _each(node.defaults)]
    parameters = {arg.name: default for arg, default in zip(node.args, defaults, strict=True)}
    read = {name.name for name in node.find_all(nodes.Name) if name.ctx == "load"}
    if extra := sorted(read & {"varargs", "kwargs"} - parameters.keys()):
        return ["unsupported", f"a macro's '{extra[0]}'"]
    if "caller" in read:
        parameters.setdefault("caller", [])
    keywords = (["keyword", name, *default] for name, default in parameters.items())
    return ["macro", _block(node.body), *keywords]


def _filtered(last: Any, body: list[nodes.Node]) -> Tree:
    """A block's text, through the chain of filters that ends with `last`."""
    if last is None:
        return ["capture", _block(body)]
    return _call(["filter", last.name, _filtered(last.node, body)], last)


def _call(head: Tree, node: nodes.Call | nodes.Filter | nodes.Test, **more: Tree) -> Tree:
    given: list[Any] = node.kwargs
    keywords = {each.key: _expression(each.value) for each in given} | more
    spread = {"*": node.dyn_args, "**": node.dyn_kwargs}
    return [
        *head,
        *_each(node.args),
        *(["keyword", *each] for each in keywords.items()),
        *(["spread", sign, _expression(value)] for sign, value in spread.items() if value),
    ]


def _comparison(node: nodes.Compare) -> Tree:
    sides = _each((node.expr, *(each.expr for each in node.ops)))
    tree, *rest = (
        ["operator", _COMPARISONS[each.op], *sides[i : i + 2]] for i, each in enumerate(node.ops)
    )
    for step in rest:
        tree = ["and", tree, step]
    return tree


def _expression(node: nodes.Node) -> Tree:
    match node:
        case nodes.Const(value=int(number)) if number >= 2**63:
            return ["unsupported", "an integer of more than 64 bits"]
        case nodes.Const():
            return node.value
        case nodes.TemplateData():
            return node.data
        case nodes.Name(name="cycler" | "joiner" | "lipsum"):
            return ["unsupported", f"the function '{node.name}'"]
        case nodes.Name():
            return ["name", node.name]
        case nodes.NSRef():
            return ["attribute", node.attr, ["name", node.name]]
        case nodes.Getattr():
            return ["attribute", node.attr, _expression(node.node)]
        case nodes.Getitem(arg=nodes.Slice() as part):
            return ["slice", *_each((node.node, part.start, part.stop, part.step))]
        case nodes.Getitem():
            return ["item", *_each((node.node, node.arg))]
        case nodes.List() | nodes.Tuple():
            return [type(node).__name__.lower(), *_each(node.items)]
        case nodes.Dict():
            return ["dict", *_each(part for pair in node.items for part in (pair.key, pair.value))]
        case nodes.And() | nodes.Or():
            return [node.operator, *_each((node.left, node.right))]
        case nodes.BinExpr():
            return ["operator", node.operator, *_each((node.left, node.right))]
        case nodes.Not():
            return ["not", _expression(node.node)]
        case nodes.Neg() | nodes.Pos():
            return ["operator", "*", -1 if node.operator == "-" else 1, _expression(node.node)]
        case nodes.Compare():
            return _comparison(node)
        case nodes.Concat():
            return ["concat", *_each(node.nodes)]
        case nodes.CondExpr():
            otherwise = [node.expr2] if node.expr2 else []
            return ["choose", *_each((node.test, node.expr1, *otherwise))]
        case nodes.Call():
            return _call(["call", _expression(node.node)], node)
        case nodes.Filter() | nodes.Test():
            return _call([type(node).__name__.lower(), node.name, *_each([node.node])], node)
    return ["unsupported", f"the expression '{type(node).__name__}'"]
