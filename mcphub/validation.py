"""Checking a value against a JSON Schema, with errors that say what to change."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry

from mcphub.codec import Json, encode

_MOST_PROBLEMS = 5
_MOST_SHAPES = 64
_ABOUT_TYPE = {"type", "title", "description", "default"}
_ABOUT_NAMES = _ABOUT_TYPE | {"$schema", "properties", "required", "additionalProperties"}
_TYPE_NAMES = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "null": "null",
    "number": "a number",
    "object": "an object",
    "string": "a string",
}


class Checker:
    """Keep one per schema: making it costs far more than a check. It never fetches a `$ref`."""

    def __init__(self, schema: Json, noun: str) -> None:
        whole = validator_for(schema, default=Draft202012Validator)(schema, registry=Registry())
        # jsonschema makes a validator for each property on every check. Keeping them, each
        # still resolving references in the whole schema, takes two thirds off the time.
        properties = {} if "$ref" in schema else schema.get("properties", {})
        self._parts = {
            name: whole.evolve(schema=part).iter_errors
            for name, part in properties.items()
            if isinstance(part, dict) and "$id" not in part
        }
        rest = {**schema, "properties": properties | dict.fromkeys(self._parts, True)}
        self._rest = (whole.evolve(schema=rest) if self._parts else whole).iter_errors
        self._noun = noun
        # Most rules look only at names and types, so their verdict holds for every value of
        # the same shape. For each shape that passed: the properties that have other rules.
        self._shapes: dict[tuple[object, ...], list[str]] = {}
        self._only_names = schema.keys() <= _ABOUT_NAMES
        self._only_types = {name for name in self._parts if properties[name].keys() <= _ABOUT_TYPE}

    def problems(self, value: Json) -> str:
        """What is wrong with the object `value`, or "" if nothing is."""
        shape = (*value, *map(type, value.values()))
        known = self._shapes.get(shape)
        found = list(islice(self._rest(value), _MOST_PROBLEMS)) if known is None else []
        for name in value if known is None else known:
            if name in self._parts:
                for error in self._parts[name](value[name]):
                    error.path.appendleft(name)
                    found.append(error)
                    if len(found) >= _MOST_PROBLEMS:
                        break
        if found:
            return " ".join(dict.fromkeys(map(self._explain, found[:_MOST_PROBLEMS])))
        if known is None:
            self._remember(shape, value)
        return ""

    def _remember(self, shape: tuple[object, ...], value: Json) -> None:
        if self._only_names and value.keys() <= self._parts.keys():
            if len(self._shapes) >= _MOST_SHAPES:
                self._shapes.clear()
            self._shapes[shape] = [
                name
                for name, item in value.items()
                # 2.0 is an integer and 2.5 is not, so a whole float settles nothing.
                if name not in self._only_types or (type(item) is float and item.is_integer())
            ]

    def _explain(self, outer: ValidationError) -> str:
        error = best_match([outer])
        rule, path, value = error.validator_value, list(error.absolute_path), error.instance
        where = f"{self._noun.capitalize()} {_dotted(path)}" if path else f"The {self._noun}s"
        if error.validator == "additionalProperties" and "patternProperties" not in error.schema:
            known = list(error.schema.get("properties", ()))
            name = next(name for name in value if name not in known)
            hint = did_you_mean(name, known) or f" Known here: {', '.join(known) or 'none'}."
            return f"Unknown {self._noun} {_dotted([*path, name])}.{hint}"
        if error.validator == "required" and isinstance(rule, list):
            missing = " and ".join(_dotted([*path, name]) for name in rule if name not in value)
            return f"Missing {self._noun} {missing}."
        if error.validator == "type":
            wanted = [rule] if isinstance(rule, str) else rule
            names = " or ".join(_TYPE_NAMES.get(str(each), str(each)) for each in wanted)
            return f"{where} must be {names}, not {_brief(value)}."
        if error.validator == "enum":
            return f"{where} must be one of {_brief(rule, 400)}, not {_brief(value)}."
        return f"{where}: {error.message[-300:]}."


def schema_problem(schema: Json) -> str:
    """Why `schema` is not a valid JSON Schema, or "" if it is."""
    try:
        validator_for(schema, default=Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        return f"{_dotted(error.absolute_path)}: {error.message[:300]}"
    return ""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, with a space before it, that suggests the nearest name; or ""."""
    by_lower = {each.lower(): each for each in known}
    near = get_close_matches(name[:100].lower(), by_lower, n=1)
    return f" Did you mean '{by_lower[near[0]]}'?" if near else ""


def _dotted(path: Iterable[str | int]) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part[:100]}" for part in path)
    return "'" + "".join(parts).removeprefix(".") + "'"


def _brief(value: object, most: int = 60) -> str:
    text = encode(value).decode()
    return text if len(text) <= most else text[:most] + "..."
