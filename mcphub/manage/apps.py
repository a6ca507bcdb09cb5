"""The AI clients that mcphub knows, and where each keeps its MCP servers."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from mcphub.errors import HubError


class App(NamedTuple):
    title: str
    user_file: str
    """Under the home folder, or under the folder for applications' settings if it starts with @."""
    project_file: str | None
    section: str = "mcpServers"
    url_key: str | None = "url"
    """None if its file takes only local servers."""
    headers_key: str = "headers"
    typed: bool = False
    """Whether an entry names its transport in `type`."""
    folder_variable: str = ""
    """The environment variable that moves the user's file to another folder."""

    def file(self, *, project: bool = False) -> Path:
        if project:
            if not self.project_file:
                raise HubError(f"{self.title} has no file for a project. Leave out --project.")
            return Path.cwd() / self.project_file
        if moved := os.environ.get(self.folder_variable):
            return Path(moved, Path(self.user_file).name)
        if not self.user_file.startswith("@"):
            return Path.home() / self.user_file
        if sys.platform == "darwin":
            settings = Path.home() / "Library/Application Support"
        else:
            settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        return settings / self.user_file[1:]


APPS = {
    "claude-desktop": App(
        "Claude Desktop", "@Claude/claude_desktop_config.json", None, url_key=None
    ),
    "claude-code": App(
        "Claude Code", ".claude.json", ".mcp.json", typed=True, folder_variable="CLAUDE_CONFIG_DIR"
    ),
    "cursor": App("Cursor", ".cursor/mcp.json", ".cursor/mcp.json"),
    "vscode": App("VS Code", "@Code/User/mcp.json", ".vscode/mcp.json", "servers", typed=True),
    "codex": App(
        "Codex CLI",
        ".codex/config.toml",
        ".codex/config.toml",
        "mcp_servers",
        headers_key="http_headers",
        folder_variable="CODEX_HOME",
    ),
    "gemini": App(
        "Gemini CLI", ".gemini/settings.json", ".gemini/settings.json", url_key="httpUrl"
    ),
}


def app_name(text: str) -> str:
    """The key in `APPS` for a name as it is typed: `VS Code`, `gemini-cli`, `claude_code`."""
    letters = "".join(filter(str.isalnum, text.lower())).removesuffix("cli")
    for name in APPS:
        if letters == name.replace("-", ""):
            return name
    raise HubError(f"'{text}' is not a client that mcphub knows. Choose from: {', '.join(APPS)}.")
