"""JSON as people write it, with comments and trailing commas, and edits that keep the rest."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

# An unclosed string or comment is matched too, and left to the parser, or it would be scanned
# again from every later opening.
_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*(?s:.*?)\*/)|/\*(?s:.*)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[\]}}])")
_SPACE = re.compile(r"[\s,:]*")
_scan = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    name: str
    start: int
    value: int
    end: int


def text_of(data: bytes) -> str:
    """A JSON file's text, whichever Unicode encoding it was saved in."""
    return data.decode(json.detect_encoding(data))


def loads(text: str) -> Any:
    """Parse; an empty file is an empty object. Raises ValueError, with line and column."""
    plain = _plain(text)
    if not plain.strip():
        return {}
    try:
        return json.loads(
            plain, object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite
        )
    except json.JSONDecodeError as error:
        found = plain[error.pos : error.pos + 1]
        if found.isascii():
            raise
        # Text from a web page has curly quotes and no-break spaces, which look right.
        name = unicodedata.name(found, "character").lower()
        raise ValueError(f"{error}, at a {name} (U+{ord(found):04X})") from None


def assign(text: str, keys: Sequence[str], value: Any) -> str:
    """`text` with the member at `keys` set to `value`, or removed if that is None."""
    if not _plain(text).strip():
        text += "\n{}\n" if text.strip() else "{}\n"
    if not isinstance(loads(text), dict):
        raise ValueError("the file does not hold a JSON object")
    plain = _plain(text)
    start = plain.index("{")
    for depth, key in enumerate(keys):
        members = list(_members(plain, start))
        member = next((each for each in members if each.name == key), None)
        if member and keys[depth + 1 :] and plain[member.value] == "{":
            start = member.value
            continue
        if value is None:
            return _remove(text, members, member) if member and not keys[depth + 1 :] else text
        for inner in reversed(keys[depth + 1 :]):
            value = {inner: value}
        if member:
            rendered = _render(value, text, _indent(text, member.start))
            return text[: member.value] + rendered + text[member.end :]
        return _insert(text, start, members, key, value)
    raise ValueError("no key was given")


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\r\n]", " ", match[0]) if match[1] else match[0]


def _plain(text: str) -> str:
    """Strict JSON with every character in the same place."""
    return _TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, text))


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key '{key}' stands twice in one object; keep one")
        found[key] = value
    return found


def _finite(written: str) -> float:
    if not math.isfinite(number := float(written)):
        raise ValueError(f"{written[:30]} is not a finite number")
    return number


def _skip(plain: str, at: int) -> int:
    match = _SPACE.match(plain, at)
    return match.end() if match else at


def _members(plain: str, start: int) -> Iterator[_Member]:
    end = start + 1
    while plain[start := _skip(plain, end)] != "}":
        name, after = _scan(plain, start)
        value = _skip(plain, after)
        end = _scan(plain, value)[1]
        yield _Member(name, start, value, end)


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _step(text: str) -> str:
    """One level of the file's own indentation."""
    first = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    return first[1] if first else "  "


def _render(value: Any, text: str, indent: str) -> str:
    rendered = json.dumps(value, indent=_step(text), ensure_ascii=False)
    return rendered.replace("\n", _newline(text) + indent)


def _insert(text: str, start: int, members: list[_Member], key: str, value: Any) -> str:
    outer = _indent(text, start)
    indent = max(_indent(text, members[0].start) if members else "", outer + _step(text), key=len)
    member = f"{_newline(text)}{indent}{_render(key, text, '')}: {_render(value, text, indent)}"
    close = _skip(_plain(text), members[-1].end if members else start + 1)
    at = len(text[:close].rstrip())
    ending = text[at:close] if "\n" in text[at:close] else _newline(text) + outer
    head = text[:at]
    if members and "," not in _COMMENT.sub(_blank, text[members[-1].end : close]):
        head = text[: members[-1].end] + "," + text[members[-1].end : at]
    return head + member + ending + text[close:]


def _remove(text: str, members: list[_Member], member: _Member) -> str:
    bare = _COMMENT.sub(_blank, text)
    following = len(bare) - len(bare[member.end :].lstrip())
    comma = following if bare[following] == "," else None
    if comma is None and len(members) > 1:
        comma = bare.rindex(",", 0, member.start)
    # White space before the member goes with it, unless it ends a comment.
    start = len(text[: member.start].rstrip())
    if bare[start - 1] != text[start - 1]:
        start = member.start
    cuts = sorted([(start, member.end)] + ([] if comma is None else [(comma, comma + 1)]))
    for begin, end in reversed(cuts):
        text = text[:begin] + text[end:]
    return text
