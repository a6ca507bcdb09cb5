"""A worker's start: confine the process, load one plugin, confine it further, then serve."""

import importlib
import os
import socket
import sys
import tempfile
import traceback

import msgspec
import pluggy

from mcphub import hookspecs
from mcphub.codec import encode
from mcphub.errors import HubError
from mcphub.files.text import detect_encoding
from mcphub.installation import ripgrep
from mcphub.linux.confinement import confine, enforced
from mcphub.linux.syscalls import name_process
from mcphub.tools import Tool
from mcphub.worker.dispatch import Dispatcher
from mcphub.worker.messages import Ready, Setup
from mcphub.worker.policy import policy_for


def preload() -> None:
    """Do once, before forking, what every worker would otherwise do for itself."""
    enforced()
    ripgrep()
    detect_encoding(b"text", "")
    msgspec.json.Decoder(Setup)


def run(hub: socket.socket) -> None:
    # The hub sends nothing more until it has read `Ready`, so this buffer swallows nothing.
    with hub.makefile("rb") as lines:
        setup = msgspec.json.decode(lines.readline(), type=Setup)
    name_process(setup.name)
    sys.path[:] = setup.import_path
    os.chdir(setup.temp)
    os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = setup.temp
    try:
        confine(policy_for(setup, setup.allowed))
        tools = _load(setup)
        declared = frozenset().union(*(tool.spec.permissions for tool in tools))
        confine(policy_for(setup, setup.allowed & declared))
        hub.sendall(encode(Ready([tool.spec for tool in tools])) + b"\n")
    except BaseException as error:
        expected = isinstance(error, HubError)
        if not expected:
            traceback.print_exc()
        problem = str(error) if expected else f"{type(error).__name__}: {error}"
        hub.sendall(encode(Ready(problem=problem)) + b"\n")
        return
    Dispatcher(hub, setup, tools).serve()


def _load(setup: Setup) -> list[Tool]:
    module, _, attribute = setup.target.partition(":")
    plugin: object = importlib.import_module(module)
    for name in filter(None, attribute.split(".")):
        plugin = getattr(plugin, name)
    manager = pluggy.PluginManager("mcphub")
    manager.add_hookspecs(hookspecs)
    manager.register(plugin, setup.name)
    manager.check_pending()
    results = manager.hook.mcphub_tools(settings=setup.settings)
    if not results:
        raise HubError(
            f"{module} needs a function mcphub_tools, marked @hookimpl, that returns tools"
        )
    tools = [tool for result in results for tool in result]
    for tool in tools:
        if not isinstance(tool, Tool):
            raise HubError(f"mcphub_tools returned {tool!r}, which is not marked @tool")
    return tools
