"""`mcphub new-plugin`."""

import keyword
import re
import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from string import Template

import click

from mcphub import __version__
from mcphub.errors import HubError

_TEMPLATES = Path(__file__).with_name("plugin_template")
_FILES = {
    "pyproject.toml": "pyproject.toml.in",
    "README.md": "README.md.in",
    "$module/__init__.py": "plugin.py.in",
    "tests/test_$module.py": "test.py.in",
}


@click.command()
@click.argument("name")
def new_plugin(name: str) -> None:
    """Write a working plugin package, with a test, in the new folder NAME."""
    folder = Path(name)
    package = folder.name.lower()
    module = package.replace("-", "_")
    if not re.fullmatch(r"[a-z]([a-z0-9_-]{0,36}[a-z0-9])?", package):
        raise HubError(
            f"'{folder.name}' cannot name a plugin. Use up to 38 letters, digits and hyphens, "
            "starting with a letter, as in: my-tools"
        )
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise HubError(f"{folder} exists already. Choose another name, or move it away.")
    if (
        keyword.iskeyword(module)
        or module == "tests"
        or _installed(module)
        or shutil.which(package)
    ):
        raise HubError(f"'{package}' is taken by Python or a program here. Try: my-{package}")
    names = {"package": package, "module": module, "version": __version__}
    try:
        for target, template in _FILES.items():
            path = folder / Template(target).substitute(names)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(Template((_TEMPLATES / template).read_text()).substitute(names))
    except OSError as error:
        raise HubError(f"{error.filename} cannot be written: {error.strerror}.") from None
    python = shlex.quote(sys.executable)
    # With a slash in it, no installer can take the folder for a package to look up by name.
    place = shlex.quote(str(folder) if folder.is_absolute() else f"./{folder}")
    install = f"{python} -m pip install" if find_spec("pip") else f"uv pip install -p {python}"
    click.echo(
        f"Wrote {folder}/. Its tool is in {module}/__init__.py. Install, test and try it:\n"
        f"\n  {install} -e {place} pytest"
        f"\n  {python} -m pytest {place}"
        f"\n  mcphub tools --only {package}"
    )


def _installed(module: str) -> bool:
    """An empty folder of that name counts as a package too, but has no origin."""
    found = find_spec(module)
    return bool(found and found.origin)
