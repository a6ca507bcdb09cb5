"""Other people's JSON Schemas, put in a form that every client and model accepts."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from mcphub.codec import Json, decode, encode

_HOLD_NAMED = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_HOLD_SOME = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
)
_NOT_AT_ROOT = ("$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const", "if", "then", "else")
_MOST_BRANCHES = 200


def walk(schema: Any) -> Iterator[Json]:
    """A schema and all those inside it. Each may be changed before the next is taken."""
    waiting = [schema]
    while waiting:
        if isinstance(node := waiting.pop(), dict):
            yield node
            for key, value in node.items():
                if key in _HOLD_NAMED and isinstance(value, dict):
                    waiting += value.values()
                elif key in _HOLD_SOME:
                    waiting += value if isinstance(value, list) else [value]


def _current(schema: Json) -> Json:
    """A copy in the 2020-12 dialect, in which every array says what its items are."""
    copy: Json = decode(encode(schema))
    renamed = "definitions" in copy and "$defs" not in copy
    if renamed:
        copy["$defs"] = copy.pop("definitions")
    for node in walk(copy):
        node.pop("$schema", None)
        if renamed and str(node.get("$ref")).startswith("#/definitions/"):
            node["$ref"] = node["$ref"].replace("definitions", "$defs", 1)
        _update(node)
    return copy


def _update(node: Json) -> None:
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.pop("additionalItems", {})
    if node.get("items") is False:
        node["maxItems"] = len(_listed(node.get("prefixItems")))
    is_array = "array" in (node.get("type"), *_listed(node.get("type")))
    if is_array and not isinstance(node.get("items"), dict):
        node["items"] = {}
    for bound, strict in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(strict), bool) and node.pop(strict) and bound in node:
            node[strict] = node.pop(bound)
    if not isinstance(required := node.get("required", []), list):
        del node["required"]
    elif required:
        node["required"] = list(dict.fromkeys(name for name in required if isinstance(name, str)))
    if isinstance(properties := node.get("properties", {}), dict):
        for name, form in properties.items():
            if not isinstance(form, dict):
                properties[name] = {"not": {}} if form is False else {}
    else:
        del node["properties"]
    if isinstance(node.get("dependencies"), dict):
        for name, needs in node.pop("dependencies").items():
            key = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
            node[key] = {**_named(node.get(key)), name: needs}


def for_arguments(schema: Json) -> Json:
    """A plain object at the root. It may allow more than `schema`, which calls are checked by."""
    root = _current(schema)
    properties, required = _merged(root, root, [_MOST_BRANCHES])
    choices = _listed(root.get("oneOf")) or _listed(root.get("anyOf"))
    needs = [" and ".join(_merged(each, root, [_MOST_BRANCHES])[1]) for each in choices]
    fitted = {key: value for key, value in root.items() if key not in (*_NOT_AT_ROOT, "required")}
    if len(set(needs)) > 1 and all(needs):
        fitted["description"] = f"{root.get('description', '')} Give {', or '.join(needs)}.".strip()
    fitted |= {"type": "object", "properties": properties}
    if required:
        fitted["required"] = required
    if any(key in root for key in _NOT_AT_ROOT):
        # What points into a part that is gone gets a copy of that part, kept aside.
        for node in list(walk(fitted)):
            if (reference := str(node.get("$ref"))).split("/")[1:2] in (
                ["oneOf"],
                ["anyOf"],
                ["allOf"],
            ):
                kept = {key: root[key] for key in ("allOf", "anyOf", "oneOf") if key in root}
                fitted["$defs"] = {**_named(fitted.get("$defs")), "root": kept}
                node["$ref"] = "#/$defs/root" + reference[1:]
    for node in _unresolved(fitted):
        del node["$ref"]
    return fitted


def for_results(schema: Json) -> Json | None:
    """None where a client, which checks each result by it, could not use it."""
    root = _current(schema)
    return root if root.get("type") == "object" and not _unresolved(root) else None


def _unresolved(root: Json) -> list[Json]:
    """The parts whose `$ref` leads to nothing in the schema itself."""
    nodes = list(walk(root))
    names = {"#", *(f"#{node['$anchor']}" for node in nodes if "$anchor" in node)}
    names |= {str(node["$id"]) for node in nodes if "$id" in node}
    return [
        node
        for node in nodes
        if "$ref" in node
        and str(node["$ref"]) not in names
        and not isinstance(_target(node["$ref"], root), dict | bool)
    ]


def _merged(node: Any, root: Json, budget: list[int]) -> tuple[Json, list[str]]:
    """The properties that an object may have, and those that it must have, over all branches."""
    budget[0] -= 1
    if not isinstance(node, dict) or budget[0] < 0:
        return {}, []
    properties = dict(_named(node.get("properties")))
    required = [name for name in _listed(node.get("required")) if isinstance(name, str)]
    for part in [*_listed(node.get("allOf")), *filter(None, [_target(node.get("$ref"), root)])]:
        more, needed = _merged(part, root, budget)
        properties, required = more | properties, required + needed
    for key in ("anyOf", "oneOf"):
        branches = [_merged(each, root, budget) for each in _listed(node.get(key))]
        forms: dict[str, dict[bytes, Any]] = {}
        for more, _ in branches:
            for name, form in more.items():
                forms.setdefault(name, {})[encode(form)] = form
        for name, each in forms.items():
            first, *others = each.values()
            properties.setdefault(name, {"anyOf": [first, *others]} if others else first)
        if branches:
            required += [n for n in branches[0][1] if all(n in needed for _, needed in branches)]
    for key in ("then", "else"):
        if key in node:
            properties = _merged(node[key], root, budget)[0] | properties
    return properties, list(dict.fromkeys(required))


def _target(reference: Any, root: Any) -> Any:
    if not isinstance(reference, str) or not reference.startswith("#/"):
        return None
    for name in unquote(reference[2:]).split("/"):
        parts = {str(at): each for at, each in enumerate(_listed(root))} or _named(root)
        root = parts.get(name.replace("~1", "/").replace("~0", "~"))
    return root


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _named(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
