"""Whatever a server calls its tools and however it describes them, every client can take them."""

import copy
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft7Validator, Draft202012Validator
from mcp import types

from mcphub.protocol import schemas
from mcphub.sources.servers.fitting import fitted, listed_name

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
NAMES = st.sampled_from("abc")
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1.5, "a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=4,
)


def draft_7(inner):
    some = st.lists(inner, min_size=1, max_size=2)
    names = st.lists(NAMES, unique=True, max_size=2)
    keywords = {
        "type": st.sampled_from(["object", "array", "string", ["array", "null"]]),
        "properties": st.dictionaries(NAMES, inner | st.booleans(), max_size=2),
        "required": names,
        "items": inner | some,
        "dependencies": st.dictionaries(NAMES, names, max_size=1),
        **dict.fromkeys(["allOf", "anyOf", "oneOf"], some),
    }
    chosen = st.lists(st.sampled_from(sorted(keywords)), max_size=3)
    return chosen.flatmap(lambda keys: st.fixed_dictionaries({key: keywords[key] for key in keys}))


SCHEMAS = draft_7(st.recursive(st.sampled_from([{}, TEXT, NUMBER]), draft_7, max_leaves=4))
KEYS = st.sampled_from(
    [
        *("type", "properties", "required", "items", "$ref", "$id", "$defs", "definitions"),
        *("oneOf", "allOf", "dependencies", "title", "readOnlyHint", "src", "sizes", "a"),
    ]
)
JUNK = st.recursive(
    st.sampled_from([None, True, False, 1, "object", "array", "#", "#/oneOf/0", "#/$defs/a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
FIELDS = st.sampled_from(["inputSchema", "outputSchema", "annotations", "icons", "title", "_meta"])


@given(st.text(max_size=60), st.sets(st.text("ab.:_ é", min_size=1) | st.text(min_size=1)))
def test_names_are_plain_and_distinct(prefix, names):
    listed = {listed_name(prefix, name) for name in names}
    assert len(listed) == len(names)
    assert all(re.fullmatch("[A-Za-z_][A-Za-z0-9_-]{0,50}", name) for name in listed)


def test_a_repaired_name_never_changes():
    """Settings and clients' permissions are stored under it."""
    assert listed_name("s", "a.b") == "s_a_b_f8bf8f0a"


@given(SCHEMAS, st.lists(st.dictionaries(NAMES, VALUES), min_size=5, max_size=5))
def test_a_listed_schema_is_plain_and_valid(schema, calls):
    listed = schemas.for_arguments(schema)
    Draft202012Validator.check_schema(listed)
    assert listed["type"] == "object" and not {"oneOf", "anyOf", "allOf"} & set(listed)
    assert all("items" in node for node in schemas.walk(listed) if "array" in node.get("type", ""))
    for arguments in filter(Draft7Validator(schema).is_valid, calls):
        assert set(listed.get("required", ())) <= set(arguments)


@given(SCHEMAS, st.lists(st.dictionaries(NAMES, VALUES), min_size=5, max_size=5))
def test_a_results_schema_means_what_it_did(schema, results):
    schema = schema | {"type": "object"}
    old, new = Draft7Validator(schema), Draft202012Validator(schemas.for_results(schema))
    assert [*map(new.is_valid, results)] == [*map(old.is_valid, results)]


@given(st.dictionaries(FIELDS, JUNK))
def test_any_definition_becomes_one_that_the_official_client_takes(fields):
    before = copy.deepcopy(fields)
    types.Tool.model_validate(fitted(fields, "it", "s").definition, strict=True)
    assert fields == before


@pytest.mark.parametrize(
    ("schema", "listed"),
    [
        (
            {"definitions": {"T": TEXT}, "properties": {"a": {"$ref": "#/definitions/T"}}},
            {"$defs": {"T": TEXT}, "properties": {"a": {"$ref": "#/$defs/T"}}},
        ),
        (
            {"properties": {"a": {"anyOf": [TEXT]}, "b": {"$ref": "#/properties/a/anyOf/0"}}},
            {"properties": {"a": {"anyOf": [TEXT]}, "b": {"$ref": "#/properties/a/anyOf/0"}}},
        ),
        (
            {"properties": {"a": {"$ref": "#/$defs/Gone"}, "b": {"$ref": "other.json"}, "c": True}},
            {"properties": {"a": {}, "b": {}, "c": {}}},
        ),
        (
            {"properties": {"a": {"minimum": 0, "exclusiveMinimum": True, "required": True}}},
            {"properties": {"a": {"exclusiveMinimum": 0}}},
        ),
    ],
)
def test_references_and_older_spellings_are_mended(schema, listed):
    assert schemas.for_arguments(schema) == {"type": "object", **listed}
