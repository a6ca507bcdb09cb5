"""From a server's entry to the program that is run: its path, environment and confinement."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress

from mcphub.codec import native
from mcphub.config.settings import Confine, ServerSetting
from mcphub.config.store import Config
from mcphub.files.sandbox import is_within
from mcphub.installation import code_paths, import_path
from mcphub.linux.confinement import Policy
from mcphub.sources.prelaunch import allowed_environment
from mcphub.sources.servers.channel import ServerError
from mcphub.worker.policy import (
    CERTIFICATE_VARIABLES,
    NETWORK_FILES,
    SYSTEM_LIBRARIES,
    SYSTEM_PROGRAMS,
    around,
)
from mcphub.worker.program import Program

ABOVE = "MCPHUB_ABOVE"
"""Lists the settings files of the hubs that a process runs under, so that none runs itself."""

_PASSED_ON = (
    *("HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "NODE_EXTRA_CA_CERTS"),
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
)
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".jar", ".sh")
_INSTALLERS = {"npx": "npm install -g", "uvx": "uv tool install"}
_BESIDE_BIN = ("bin", "lib", "pyvenv.cfg", "ssl/openssl.cnf", "ssl/cert.pem", "ssl/cacert.pem")


def program_for(setting: ServerSetting, config: Config, temp: str) -> Program:
    above = os.environ.get(ABOVE, "").splitlines()
    if str(config.file) in above:
        raise ServerError("is not started: this hub is itself one of its own servers. Remove that")
    environment = allowed_environment() | {n: os.environ[n] for n in _PASSED_ON if n in os.environ}
    environment |= {"PYTHONIOENCODING": "utf-8", ABOVE: "\n".join([*above, str(config.file)])}
    if setting.confine:
        environment = {key: value for key, value in environment.items() if "XDG_" not in key}
        environment |= {"HOME": temp, "TMPDIR": temp}
    environment |= {native(key): native(value) for key, value in setting.env.items()}
    # Never the hub's own working folder, where a tool may have left a module for it to load.
    folder = _absolute(setting.cwd or (temp if setting.confine else "~"))
    if not os.path.isdir(folder):
        raise ServerError(f"cannot run in {folder}, which is no folder. Mend its cwd")
    command, search = _expanded(setting.command or ""), environment.get("PATH", os.defpath)
    if setting.confine and (install := _INSTALLERS.get(runner := os.path.basename(command))):
        raise ServerError(
            f"cannot be confined while {runner} installs it at each start. Install it once, "
            f"with '{install} PACKAGE', and make its own program the command"
        )
    path = shutil.which(os.path.join(folder, command) if "/" in command else command, path=search)
    if not path:
        hint = (
            "Put its arguments in args" if " " in command else "Install it, or give its full path"
        )
        raise ServerError(f"cannot start: the program '{command}' was not found. {hint}")
    path, arguments = os.path.abspath(path), [_expanded(each) for each in setting.args]
    policy = None
    if setting.confine:
        code = [*_installation(path, search)]
        if script := next((each for each in arguments if not each.startswith("-")), ""):
            script = os.path.join(folder, script)
            is_code = script.endswith(_SCRIPTS) or "/node_modules/" in script
            code += _installation(script, search) if is_code and os.path.isfile(script) else ()
        policy = _policy(setting.confine, code, config, temp)
    return Program(
        os.fsencode(path),
        [os.fsencode(each) for each in (path, *arguments)],
        [(os.fsencode(key), os.fsencode(value)) for key, value in environment.items()],
        os.fsencode(folder),
        policy,
    )


def _expanded(text: str) -> str:
    return os.path.expanduser(native(text)) if text[:2] in ("~", "~/") else native(text)


def _absolute(path: str) -> str:
    return os.path.join(os.path.expanduser("~"), _expanded(path))


def _installation(path: str, search: str, depth: int = 0) -> Iterator[str]:
    """What a program needs to run: itself, the libraries installed with it, its interpreter."""
    for each in (path, os.path.realpath(path)):
        yield each
        folder, found, _ = each.partition("/node_modules/")
        if found:
            yield folder + found
        elif os.path.basename(folder := os.path.dirname(each)) == "bin":
            yield from (f"{os.path.dirname(folder)}/{part}" for part in _BESIDE_BIN)
    with suppress(OSError), open(path, "rb") as file:
        if (line := os.fsdecode(file.readline(512))).startswith("#!") and depth < 3:
            words = [word for word in line[2:].split() if not word.startswith("-")]
            for interpreter in filter(None, (shutil.which(w, path=search) for w in words[:2])):
                yield from _installation(interpreter, search, depth + 1)


def _policy(confine: Confine, code: list[str], config: Config, temp: str) -> Policy:
    certificates = filter(
        None, map(os.environ.get, (*CERTIFICATE_VARIABLES, "NODE_EXTRA_CA_CERTS"))
    )
    read = [*SYSTEM_LIBRARIES, *NETWORK_FILES, *certificates, *map(_absolute, confine.read)]
    write = [_absolute(each) for each in confine.write]
    if missing := [each for each in write if not os.path.exists(each)]:
        raise ServerError(f"cannot write to {missing[0]}, which does not exist. Create it")
    private = [str(config.home), os.path.realpath(config.file)]
    own_code = [*code_paths(import_path()), f"{sys.prefix}/bin"]
    return Policy(
        read=_without(read, private),
        write=(*_without(write, [*private, *map(os.path.realpath, own_code)]), temp, os.devnull),
        execute=_without([*SYSTEM_PROGRAMS, *code], private),
        network=confine.network,
        programs=True,
    )


def _without(paths: list[str], barred: list[str]) -> tuple[str, ...]:
    kept = tuple(paths)
    for each in barred:
        kept = tuple(p for p in around(kept, each) if not is_within(os.path.realpath(p), each))
    return kept
