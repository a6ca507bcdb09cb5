"""The hub's own entry in an AI client's settings."""

import os
import sys
import sysconfig
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import click

from mcphub.codec import Json
from mcphub.config.addresses import url_of
from mcphub.config.settings import DEFAULT_CLIENT
from mcphub.config.store import Config
from mcphub.errors import HubError
from mcphub.manage.appfile import AppFile, Edits, edited
from mcphub.manage.apps import APPS

ENTRY_NAME = "mcphub"
_TRANSPORT_KEYS = ("type", "command", "args", "url", "httpUrl", "headers", "http_headers")


def client_for(config: Config, app: str, client: str | None = None) -> str:
    """Whose rights the app gets: `client`, else the client named after it, else the default."""
    if client is None:
        return app if app in config.settings.clients else DEFAULT_CLIENT
    if client != DEFAULT_CLIENT and client not in config.settings.clients:
        raise HubError(f"There is no client '{client}'. Add it with: mcphub token {client}")
    return client


def stdio_entry(config: Config, app: str, client: str, options: Sequence[str] = ()) -> Json:
    """Launches this installation with this home, whatever the app's PATH and folder are."""
    script = Path(sysconfig.get_path("scripts"), "mcphub")
    command, *args = [str(script)] if script.exists() else [sys.executable, "-P", "-m", "mcphub"]
    args += ["stdio", *options]
    if client != DEFAULT_CLIENT:
        args += ["--client", client]
    if config.file != config.home / "config.json":
        args += ["--config", str(config.file)]
    entry: Json = {"command": command, "args": args}
    usual = Path(click.get_app_dir("mcphub")).resolve()
    if config.home != usual or os.environ.get("XDG_CONFIG_HOME"):
        entry["env"] = {"MCPHUB_HOME": str(config.home)}
    return _typed(app, "stdio", entry)


def http_entry(config: Config, app: str, client: str, url: str | None = None) -> Json:
    """Reaches a running hub at `url`, or else where the settings have it listen."""
    known = APPS[app]
    if not known.url_key:
        raise HubError(f"{known.title} takes only a local entry in its file. Leave out --http.")
    address = (url or _address(config)).rstrip("/").removesuffix("/mcp") + "/mcp"
    if not address.startswith(("http://", "https://")):
        raise HubError(f"'{url}' is not an address like http://127.0.0.1:5000.")
    headers = {"Authorization": f"Bearer {config.secrets.issue_token(client)}"}
    return _typed(app, "http", {known.url_key: address, known.headers_key: headers})


def snippet(app: str, entry: Json, name: str = ENTRY_NAME) -> str:
    """The text of a settings file that holds just this entry."""
    known = APPS[app]
    return edited("", {(known.section, name): entry}, known.user_file.endswith(".toml"))


def connect(app: str, entry: Json, path: Path, name: str = ENTRY_NAME) -> bool:
    """Put the entry in the app's file. False if it was there already.

    Of an earlier entry, what a person added to it stays, such as timeouts and variables.
    """
    file, known = AppFile(path), APPS[app]
    servers = file.content.get(known.section)
    if not isinstance(servers, dict | None):
        raise HubError(f"{path}: '{known.section}' must be an object. Nothing was changed.")
    at, old = (known.section, name), (servers or {}).get(name)
    private = known.headers_key in entry
    if not old:
        return file.edit({at: entry}, private=private)
    if not isinstance(old, dict) or not (launches_hub(old) or _holds_token(old, known.headers_key)):
        raise HubError(f"{path} has another server named {name}. Choose another with --name.")
    wanted: dict[str, Any] = {key: entry.get(key) for key in _TRANSPORT_KEYS}
    variables = old["env"] if isinstance(old.get("env"), dict) else {}
    variables = {key: value for key, value in variables.items() if key != "MCPHUB_HOME"}
    wanted["env"] = None if private else variables | entry.get("env", {}) or None
    edits: Edits = {(*at, key): value for key, value in wanted.items() if old.get(key) != value}
    return file.edit(edits, private=private)


def launches_hub(entry: Json) -> bool:
    """Whether a client's entry runs `mcphub stdio`, directly or through another program."""
    args = entry.get("args")
    line = " ".join(map(str, [entry.get("command"), *(args if isinstance(args, list) else ())]))
    words = [os.path.basename(word.strip("'\"")) for word in line.split()]
    return ("mcphub", "stdio") in pairwise(words)


def _holds_token(entry: Json, headers_key: str) -> bool:
    headers = entry.get(headers_key)
    address = str(entry.get("url") or entry.get("httpUrl"))
    return address.endswith("/mcp") and isinstance(headers, dict) and "Authorization" in headers


def _typed(app: str, transport: str, entry: Json) -> Json:
    return {"type": transport, **entry} if APPS[app].typed else entry


def _address(config: Config) -> str:
    settings = config.settings
    if not settings.server_port:
        raise HubError("serverPort is 0, so the hub has no fixed address. Give it with --url.")
    return url_of(settings, settings.server_port)
