"""Finding the secrets in a server's entry, and putting `${KEY}` in their place."""

import re

from mcphub.codec import Json
from mcphub.sources.servers.placeholders import PLACEHOLDER, SECRET_NAME

_WORD = r"(?:[A-Z]?[a-z]{1,15}\d?|[A-Z]{1,6}|\d{1,5})"
_HARMLESS = re.compile(rf"|{_WORD}(?:[-_.,/@ ]{_WORD}){{0,8}}(:\d+)?|(/|~/|\./)[\w ./:@-]*")
_LOOKS_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?=.*[A-Za-z\d]{12})[\w=-]{20,}")
_ADDRESS = re.compile(r"[a-zA-Z][\w+.-]*://")
_IN_ADDRESS = re.compile(
    r"(?<=://)(?P<user>[^/\s]+)(?=@)|(?<=[?&;])(?P<name>[\w.-]+)=(?P<value>[^&;#]+)"
    r"|(?<=[^/]/)(?P<part>[^/?#]+)"
)
_NAMED_VALUE = re.compile(r"(?P<name>[\w.-]+)(=|: ?)(?P<value>.+)", re.DOTALL)
_NO_SECRET = re.compile(r"(Bearer|Basic|token) |\W*")


def key_name(label: str) -> str:
    """A header's, option's or prompt's name, as the KEY in `${KEY}`."""
    key = re.sub(r"\W+", "_", label, flags=re.ASCII).strip("_").upper()
    return key if key[:1].isalpha() else f"KEY_{key}".rstrip("_")


def without_secrets(entry: Json) -> tuple[Json, dict[str, str]]:
    """The entry as config.json may hold it, and the values that were taken out, by key.

    A variable or header stays only if it is plainly harmless. An argument or address stays
    unless a part of it is named like a secret, or looks like one.
    """
    taken = _Taken(str(entry))
    clean = dict(entry)
    for section in ("env", "headers"):
        if section in entry:
            clean[section] = {name: taken.named(name, v) for name, v in entry[section].items()}
    if args := entry.get("args"):
        clean["args"] = list(map(taken.argument, ["", *args], args))
    if url := entry.get("url"):
        clean["url"] = taken.address(url)
    if secret := entry.get("oauth", {}).get("clientSecret"):
        clean["oauth"] = entry["oauth"] | {"clientSecret": taken.take("client_secret", secret)}
    return clean, dict(taken)


class _Taken(dict[str, str]):
    def __init__(self, original: str) -> None:
        self._original = original

    def take(self, name: str, value: str) -> str:
        if found := PLACEHOLDER.search(value):
            # What is stored is not filled in again, so the text around a key goes piece by piece.
            before = self.take(name, value[: found.start()])
            if found[2]:
                self[found[1]] = found[2]
            key = f"${{{found[1]}}}" if found[2] else found[0]
            return before + key + self.take(name, value[found.end() :])
        if _NO_SECRET.fullmatch(value):
            return value
        key = base = key_name(name)
        count = 1
        while self.get(key, value) != value or re.search(rf"\$\{{{key}\b", self._original):
            count += 1
            key = f"{base}_{count}"
        self[key] = value
        return f"${{{key}}}"

    def named(self, name: str, value: str) -> str:
        if SECRET_NAME.search(name):
            return self.take(name, value)
        if _ADDRESS.match(value) and self.address(value, probing=True) == value:
            return value
        if _HARMLESS.fullmatch(PLACEHOLDER.sub(lambda found: found[2] or "/", value)):
            return value
        return self.take(name, value)

    def argument(self, before: str, word: str) -> str:
        if _ADDRESS.match(word):
            return self.address(word)
        after_option = re.fullmatch(r"-[\w-]+", before) and not word.startswith("-")
        if after_option and SECRET_NAME.search(before):
            return self.take(before, word)
        if pair := _NAMED_VALUE.fullmatch(word):
            name, value = pair["name"], pair["value"]
            value = self.take(name, value) if SECRET_NAME.search(name) else self.argument("", value)
            return word[: pair.start("value")] + value
        if word.lstrip().startswith("{") and SECRET_NAME.search(word):
            return self.take("argument", word)
        if len(parts := word.split(" ")) > 1:  # A command line for a shell.
            return " ".join(map(self.argument, ["", *parts], parts))
        return self.take("argument", word) if _LOOKS_RANDOM.fullmatch(word) else word

    def address(self, url: str, *, probing: bool = False) -> str:
        take = (lambda name, value: "") if probing else self.take

        def replace(match: re.Match[str]) -> str:
            if match["user"]:
                return take("login", match[0])
            if match["part"]:
                return take("path", match[0]) if _LOOKS_RANDOM.fullmatch(match[0]) else match[0]
            name, value = match["name"], match["value"]
            secret = SECRET_NAME.search(name) or _LOOKS_RANDOM.fullmatch(value)
            return f"{name}={take(name, value)}" if secret else match[0]

        return _IN_ADDRESS.sub(replace, url)
