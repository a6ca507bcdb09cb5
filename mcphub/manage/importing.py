"""Taking over the servers in an AI client's settings. The client's file is only read."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

import msgspec

from mcphub.codec import Json, encode
from mcphub.config.addresses import is_loopback, reachable
from mcphub.config.store import Config
from mcphub.errors import HubError
from mcphub.manage import servers, typed
from mcphub.manage.appfile import AppFile
from mcphub.manage.apps import APPS, app_name
from mcphub.manage.connect import ENTRY_NAME, launches_hub
from mcphub.manage.credentials import key_name, without_secrets
from mcphub.sources.servers.placeholders import with_texts

_T = TypeVar("_T", bool, float)
_SECTIONS = ("mcpServers", "servers", "mcp_servers")
_SAME_MEANING = ("command", "args", "env", "cwd", "description")
_OAUTH = ("clientId", "clientSecret", "scopes", "redirectUri")


class Imported(NamedTuple):
    name: str
    added: bool
    notes: list[str]
    """Why it was not added, or what its owner should know."""


def files_of(where: str | None) -> list[Path]:
    """A file, a client's file, or for None every client's.

    A project's file may be a stranger's, so it is read only when it is named.
    """
    if where and (os.path.exists(path := os.path.expanduser(where)) or set(where) & set("/.")):
        if not os.path.exists(path):
            raise HubError(f"There is no file {path}.")
        return [Path(os.path.abspath(path))]
    apps = [APPS[app_name(where)]] if where else list(APPS.values())
    places = [app.file() for app in apps]
    if found := [path for path in places if path.exists()]:
        return found
    raise HubError(f"None of these files exists: {', '.join(map(str, places))}. Name the file.")


def import_file(
    config: Config, path: Path, *, replace: bool = False, dry_run: bool = False
) -> list[Imported]:
    """Add each server in the file. One that cannot be added does not stop the others."""
    outcomes, seen = [], dict[str, Json]()
    for name, given, folder in _entries(AppFile(path).content, path):
        try:
            if _is_this_hub(config, name, given):
                raise HubError("It is this hub.")
            entry, notes = _translated(given, folder, path)
            if seen.get(name) == entry:
                continue
            if name in seen and folder:
                name = f"{name}-{folder.name}"
            seen[name] = entry
            present = config.stored().get("mcpServers", {}).get(name)
            if present and not replace and present == without_secrets(entry)[0]:
                raise HubError("It is here already.")
            if dry_run:
                servers.check(config, name, entry, replace=replace)
            elif stored := servers.add(config, name, entry, replace=replace):
                notes.append(f"Stored as secrets: {', '.join(stored)}.")
            outcomes.append(Imported(name, True, notes))
        except HubError as error:
            outcomes.append(Imported(name, False, [str(error)]))
    return outcomes


def _entries(content: Json, path: Path) -> Iterator[tuple[str, Any, Path | None]]:
    """Each entry's name and value, and the project that it belongs to."""
    folder = path.parent.parent if path.parent.name.startswith(".") else path.parent
    in_project = folder != Path.home() and any(
        app.project_file and path == folder / app.project_file for app in APPS.values()
    )
    holders: list[tuple[Any, Path | None]] = [
        (holder, folder if in_project else None) for holder in (content, content.get("mcp"))
    ]
    if isinstance(projects := content.get("projects"), dict):
        holders += [(holder, Path(name)) for name, holder in projects.items()]
    for holder, project in holders:
        for section in _SECTIONS:
            if isinstance(holder, dict) and isinstance(holder.get(section), dict):
                yield from ((name, entry, project) for name, entry in holder[section].items())


def _is_this_hub(config: Config, name: str, given: Any) -> bool:
    if name == ENTRY_NAME or (isinstance(given, dict) and launches_hub(given)):
        return True
    # Behind a proxy or on another port, only its token tells.
    if set(re.findall(r"Bearer ([^\s\"']+)", str(given))) & set(config.secrets.tokens.values()):
        return True
    ours = (config.settings.host, *config.settings.allowed_hosts)
    for url in re.findall(r"https?://[^\s\"'\\]+", str(given)):
        with suppress(ValueError):
            parts = urlsplit(url)
            here = parts.hostname in ours or is_loopback(reachable(parts.hostname or ""))
            if here and parts.port == config.settings.server_port:
                return True
    return False


def _translated(given: Any, folder: Path | None, path: Path) -> tuple[Json, list[str]]:
    """The entry in the hub's terms, and notes on what could not be carried over."""
    if not isinstance(given, dict):
        raise HubError("Its entry is not an object.")
    rest = {key: value for key, value in given.items() if value not in (None, "", [], {})}
    try:
        entry = _connection(rest)
    except (TypeError, ValueError, AttributeError):
        raise HubError(
            "Its command or url must be text, its args a list, and its env and headers objects."
        ) from None
    entry = with_texts(entry, lambda text: _placeholders(text, folder, path))
    if "command" in entry:
        if folder and not (cwd := str(entry.get("cwd", "."))).startswith(("~", "$")):
            entry["cwd"] = str(folder / cwd)
        if env_file := rest.pop("envFile", None):
            file = (folder or path.parent) / _placeholders(str(env_file), folder, path)
            entry["env"] = _variables_in(file) | entry.get("env", {})
    if _take(rest, "disabled", False) | (not _take(rest, "enabled", True)):
        entry["disabled"] = True
    if seconds := _take(rest, "tool_timeout_sec", 0.0):
        entry["callSeconds"] = seconds
    return entry, [f"Not carried over: {', '.join(rest)}."] if rest else []


def _connection(rest: Json) -> Json:
    """Take from `rest` what says how to run or reach the server."""
    entry = {key: rest.pop(key) for key in _SAME_MEANING if key in rest}
    if isinstance(entry.get("args"), str):
        entry["args"] = shlex.split(entry["args"])
    if command := entry.get("command"):
        words = [command.strip()] if "args" in entry else typed.words_of(command)
        entry["command"] = words[0]
        if args := [*words[1:], *map(_text, entry.get("args", ()))]:
            entry["args"] = args
    for key in ("serverUrl", "url", "httpUrl"):
        if key in rest:
            entry["url"] = rest.pop(key).strip()
    if "sse" in (rest.pop("type", None), rest.pop("transport", None)):
        entry["type"] = "sse"
    env = {name: f"${{{name}:-}}" for name in rest.pop("env_vars", ())} | entry.pop("env", {})
    headers = rest.pop("headers", {}) | rest.pop("http_headers", {})
    headers |= {name: f"${{{key}}}" for name, key in rest.pop("env_http_headers", {}).items()}
    if key := rest.pop("bearer_token_env_var", None):
        headers["Authorization"] = f"Bearer ${{{key}}}"
    for section, pairs in (("env", env), ("headers", headers)):
        if pairs:
            entry[section] = {name: _text(v) for name, v in pairs.items() if v is not None}
    if oauth := {key: value for key, value in rest.pop("oauth", {}).items() if key in _OAUTH}:
        entry["oauth"] = oauth
    return entry


def _take(rest: Json, key: str, default: _T) -> _T:
    """A switch or a number, which people also write in quotes."""
    try:
        return msgspec.convert(rest.pop(key, default), type(default), strict=False)
    except msgspec.ValidationError as error:
        raise HubError(f"Its {key} is wrong: {error}.") from None


def _text(value: Any) -> str:
    return value if isinstance(value, str) else encode(value).decode()


def _placeholders(text: str, folder: Path | None, path: Path) -> str:
    """Each client's way to name a variable, a prompt or a folder, as the hub's `${KEY}`."""
    workspace = folder or Path.cwd()
    fixed = {"workspaceFolder": workspace, "workspaceFolderBasename": workspace.name}
    fixed |= {"userHome": Path.home(), "pathSeparator": "/", "/": "/"}

    def replace(match: re.Match[str]) -> str:
        kind, _, name = match[1].partition(":")
        if kind == "input":
            return f"${{{key_name(name)}}}"
        return f"${{{name}}}" if kind == "env" else str(fixed.get(match[1], match[0]))

    if path.parent.name == ".gemini":
        text = re.sub(r"(^| )\$([A-Z_][A-Z0-9_]*)\b", r"\1${\2}", text)
    return re.sub(r"\$\{([^}]*)\}", replace, text)


def _variables_in(file: Path) -> dict[str, str]:
    try:
        text = file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise HubError(f"Its envFile cannot be read: {error}.") from None
    line = r"""^[ \t]*(?:export )?(\w+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(.*?)(?:[ \t]+#.*)?$)"""
    return {name: "".join(value) for name, *value in re.findall(line, text, re.MULTILINE)}
