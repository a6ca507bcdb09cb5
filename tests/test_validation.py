"""The checker accepts exactly what jsonschema does."""

from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from jsonschema.validators import validator_for

from mcphub.validation import Checker

NAMES = st.sampled_from("abc")
PARTS = st.sampled_from(
    [
        True,
        False,
        {"type": "integer", "minimum": 1},
        {"type": "array", "items": {"$ref": "#/$defs/text"}},
        {"$ref": "#/$defs/text"},
        {"$ref": "#/$defs/text", "minLength": 2},
        {"anyOf": [{"$ref": "#"}, {"type": "null"}]},
    ]
)
SCHEMAS = st.fixed_dictionaries(
    {
        "type": st.just("object"),
        "$defs": st.just({"text": {"type": "string"}}),
        "properties": st.dictionaries(NAMES, PARTS),
    },
    optional={
        "$schema": st.just("http://json-schema.org/draft-07/schema#"),
        "required": st.lists(NAMES, unique=True, max_size=1),
        "additionalProperties": PARTS,
        "unevaluatedProperties": st.booleans(),
    },
)
VALUES = st.recursive(
    st.sampled_from([None, 0, 1, "a", "ab", ["a"], [1]]),
    lambda inner: st.dictionaries(NAMES, inner),
)


@settings(max_examples=300)
@given(SCHEMAS, st.dictionaries(NAMES, VALUES))
def test_it_agrees_with_a_plain_validator(schema, value):
    valid = validator_for(schema, default=Draft202012Validator)(schema).is_valid(value)
    assert (Checker(schema, "argument").problems(value) == "") is valid


TYPED = st.sampled_from(
    [{"type": "integer"}, {"type": "number"}, {"type": ["string", "null"]}, {"enum": [1, "a"]}, {}]
)
SCALARS = st.sampled_from([None, True, 1, 2, 1.0, 2.5, "a", "b"])


@settings(max_examples=300)
@given(
    st.fixed_dictionaries(
        {"properties": st.fixed_dictionaries({"a": TYPED, "b": TYPED})},
        optional={
            "required": st.just(["a"]),
            "additionalProperties": st.sampled_from([False, {"maximum": 1}]),
            "allOf": st.just([{"properties": {"a": {"maximum": 1}}}]),
        },
    ),
    st.lists(NAMES, unique=True, max_size=2),
    st.lists(st.tuples(SCALARS, SCALARS), min_size=10),
)
def test_values_that_passed_do_not_let_a_wrong_one_through(schema, names, rows):
    checker, plain = Checker(schema, "argument"), Draft202012Validator(schema)
    for row in rows:
        value = dict(zip(names, row, strict=False))
        assert (checker.problems(value) == "") is plain.is_valid(value)
