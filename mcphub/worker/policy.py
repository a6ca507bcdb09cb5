"""From a plugin's permissions to what the kernel lets its process do."""

import os
import sys
from collections.abc import Iterable

from mcphub.codec import native
from mcphub.files.sandbox import is_within
from mcphub.installation import code_paths, ripgrep
from mcphub.linux.confinement import Policy
from mcphub.permissions import FILES, Permission
from mcphub.worker.messages import Setup

SYSTEM_LIBRARIES = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache"),
    *("/usr/share/zoneinfo", "/etc/localtime", "/etc/mime.types", "/dev/urandom"),
)
NETWORK_FILES = (
    *("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/gai.conf", "/etc/services"),
    *("/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/pki/tls/certs"),
    *("/etc/pki/ca-trust", "/etc/ca-certificates", "/usr/share/ca-certificates"),
    "/usr/local/share/ca-certificates",
)
SYSTEM_PROGRAMS = ("/bin", "/sbin", "/lib", "/lib64", "/usr")
CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR")


def policy_for(setup: Setup, granted: frozenset[Permission]) -> Policy:
    roots = [native(root.path) for root in setup.rules.roots]
    top_module = setup.target.partition(":")[0].partition(".")[0]
    read = [*SYSTEM_LIBRARIES, f"{sys.base_prefix}/lib", *code_paths(setup.import_path)]
    read += [f"{entry}/{top_module}" for entry in setup.import_path]  # A namespace package.
    browse = list(setup.import_path)
    execute = []
    if granted & FILES:
        browse += roots
        execute.append(ripgrep())
    if Permission.READ in granted:
        read += roots
    if Permission.NETWORK in granted:
        read += [*NETWORK_FILES, *filter(None, map(os.environ.get, CERTIFICATE_VARIABLES))]
    if Permission.EXEC in granted:
        read.append(f"{sys.prefix}/pyvenv.cfg")
        execute += [*SYSTEM_PROGRAMS, f"{sys.base_prefix}/bin", f"{sys.prefix}/bin"]
    home = native(setup.hub_home)
    return Policy(
        read=around(read, home),
        browse=tuple(browse),
        write=(setup.temp, os.devnull),
        execute=around(execute, home),
        network=Permission.NETWORK in granted,
        programs=Permission.EXEC in granted,
    )


def around(paths: Iterable[str], secret: str) -> tuple[str, ...]:
    """`paths`, with any that holds `secret` replaced by all else that it holds."""
    kept: list[str] = []
    for path in paths:
        if not is_within(secret, real := os.path.realpath(path)):
            kept.append(path)
        elif real != secret:
            kept += around(
                [each.path for each in os.scandir(real) if not each.is_symlink()], secret
            )
    return tuple(kept)
