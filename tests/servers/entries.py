"""Settings entries for the scripted server, and reading its answers."""

import json
import sys
from pathlib import Path

import psutil

SCRIPT = Path(__file__).with_name("scripted.py")


def scripted(site, label="s", entry=None, **options):
    """Calling this again with the same label changes the options of a server that is running."""
    path = site.folder / f"{label}.json"
    path.with_suffix(".new").write_text(json.dumps({"label": label, **options}))
    path.with_suffix(".new").replace(path)
    return {"command": sys.executable, "args": ["-S", str(SCRIPT), str(path)], **(entry or {})}


def serve(site, servers, **settings):
    site.configure(mcpServers=servers, **settings)
    return site.serve(*servers)


def tool(name, schema=None, **fields):
    return {"name": name, "inputSchema": schema or {"type": "object"}, **fields}


def value(hub, name, /, **arguments):
    return json.loads(hub.call(name, **arguments))


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
