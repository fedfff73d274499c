"""JSON Schemas of the kinds that apps send, and a strict check of a reply."""

import datetime
import decimal
import enum
import ipaddress
import json
import uuid
from typing import Annotated, Any, Literal

import jsonschema
from pydantic import BaseModel, Field


class Colour(enum.Enum):
    RED = "red"
    GREEN = 'grün "hell"'


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog"]
    weight: float = Field(gt=0, lt=120.5)


class Person(BaseModel):
    name: str = Field(min_length=2, max_length=30, description="In full.")
    age: int | None = None
    colour: Colour = Colour.RED
    pets: list[Annotated[Cat | Dog, Field(discriminator="kind")]] = Field(max_length=3)


class Event(BaseModel):
    id: uuid.UUID
    day: datetime.date
    start: datetime.datetime
    host: ipaddress.IPv4Address | ipaddress.IPv6Address
    price: decimal.Decimal


class Tree(BaseModel):
    value: int = Field(multiple_of=5)
    children: list["Tree"]


class Tables(BaseModel):
    point: tuple[float, bool, str]
    counts: dict[str, int]
    by_colour: dict[Colour, list[str]]
    anything: Any


def closed(**properties):
    """As OpenAI's strict mode has it."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def text(**keywords):
    return {"type": "string", **keywords}


SCHEMAS = {
    **{model.__name__: model.model_json_schema() for model in (Person, Event, Tree, Tables)},
    "anything": {},
    "steps": closed(steps={"type": "array", "items": closed(why=text())}, answer=text()),
    "nullable": closed(city={"type": ["string", "null"]}, unit={"enum": ["°C", "°F", None]}),
    "list": {"type": "array", "items": text(maxLength=12), "minItems": 2, "maxItems": 5},
    "number": {"type": "number", "exclusiveMinimum": -0.001, "exclusiveMaximum": 0},
    "patterns": closed(
        code=text(pattern=r"^[A-Z]{2}-\d{3,}$", maxLength=8), word=text(pattern=r"\S\\\W[^\w\s]")
    ),
    "formats": closed(
        **{name: text(format=name) for name in ("email", "uri", "hostname", "time", "duration")}
    ),
    "constants": {"enum": [{"b": [1, 2.5], "a": None}, "\x00\n😀", 1e-7, False]},
    "allOf": {
        "allOf": [
            {"type": "object", "properties": {"n": {"minimum": 3}}, "required": ["n"]},
            {"additionalProperties": {"type": "integer", "maximum": 12}, "required": ["m"]},
        ]
    },
    "ambiguous": {
        "anyOf": [
            {"type": "array", "items": {"$ref": "#"}, "maxItems": 2},
            {"type": "array", "prefixItems": [{"$ref": "#"}], "items": {"type": "null"}},
        ]
    },
}


def check(reply, schema):
    def refuse(word):
        raise ValueError(f"{word} is not JSON")

    value = json.loads(reply, parse_constant=refuse)
    json.dumps(value, ensure_ascii=False).encode()  # A lone surrogate would raise.
    validator = jsonschema.Draft202012Validator
    validator(schema, format_checker=validator.FORMAT_CHECKER).validate(value)
