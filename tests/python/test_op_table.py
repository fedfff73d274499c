"""The compiler's op table agrees with PyTorch, and its page in the manual with the table."""

import ast

import torch

from rushlight import _native
from tools import operators

ATEN_SCHEMAS = {
    (schema.name.removeprefix("aten::"), schema.overload_name or "default"): schema
    for schema in torch._C._jit_get_all_schemas()
    if schema.name.startswith("aten::")
}


def test_every_forward_op_of_core_aten_has_a_row():
    core = [
        f"aten.{name}.{overload}"
        for name, overload in ATEN_SCHEMAS
        if torch.Tag.core in getattr(getattr(torch.ops.aten, name), overload).tags
    ]
    assert len(core) > 180
    assert [op for op in core if "backward" not in op and not _native.has_op(op)] == []


def agrees(parameters, schema):
    """A row that serves several overloads lists the parameters of all, with defaults."""
    defaults = dict(text.partition("=")[::2] for text in parameters)
    names = [argument.name for argument in schema.arguments]
    if [name for name, default in defaults.items() if name in names or not default] != names:
        return False
    for argument in schema.arguments:
        if argument.has_default_value():
            if not defaults[argument.name]:
                return False
            ours = ast.literal_eval(defaults[argument.name])
            # PyTorch repeats the default of an `int[2] stride=1`; a row leaves that to its op.
            if argument.default_value not in (ours, [ours] * (argument.N or 1)):
                return False
    return True


def test_rows_have_pytorchs_parameters_and_defaults():
    faults = []
    for row in operators.overloads():
        if row.namespace != "aten":
            continue
        # A row may be there only for the op's in-place form, such as pow_.Tensor.
        keys = (row.name, row.overload), (row.name + "_", row.overload)
        schema = next(filter(None, map(ATEN_SCHEMAS.get, keys)), None)
        if schema is None or not agrees(row.parameters, schema):
            faults.append(f"{row.name}.{row.overload}: expected {schema}, found {row.parameters}")
    assert not faults, "\n".join(faults)


def test_a_wrong_row_is_noticed():
    add = ATEN_SCHEMAS["add", "Tensor"]
    assert agrees(["self", "other", "alpha=1"], add)
    for wrong in ("other self alpha=1", "self other alpha=2", "self other alpha", "self other"):
        assert not agrees(wrong.split(), add)


def test_the_page_is_current():
    assert operators.PAGE.read_text() == operators.page(), "run `make operators`"
