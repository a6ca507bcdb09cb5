"""The settings and their defaults. schema.json says which values are valid."""

from typing import Literal

import msgspec

from mcphub.codec import Json
from mcphub.permissions import OFF_BY_DEFAULT, Permission

DEFAULT_ROOT = "~/mcphub-files"
DEFAULT_CLIENT = "default"
MEGABYTE = 1024 * 1024
Mode = Literal["on", "ask", "off"]

HIDDEN_PATHS = (
    *(".env", ".env.*", ".env-*", ".env_*", ".env~", "*.env"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "*.ppk"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*"),
    *(".ssh/", ".aws/", ".gnupg/", ".azure/", ".config/gcloud/", ".config/gh/", ".kube/config"),
    *(".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".docker/config.json"),
    *(".credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json", "mcphub/secrets.json"),
    *("!*.example", "!*.sample", "!*.template"),
)
PROTECTED_PATHS = (
    *(".git/", ".gitconfig", ".hg/", ".husky/", ".envrc", ".config/git/"),
    *(".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".profile"),
    *(".zshrc", ".zshenv", ".zprofile", ".zlogin", ".zlogout", ".cshrc", ".config/fish/"),
    *(".config/autostart/", ".config/systemd/", "Library/LaunchAgents/"),
    *(".mcp.json", "mcp.json", "mcp-config.json", "claude_desktop_config.json", ".claude.json"),
    *(".claude/settings*.json", ".codex/config.toml", ".gemini/settings.json"),
    *(".vscode/settings.json", ".vscode/tasks.json", ".cursor/hooks.json"),
)


class _Section(msgspec.Struct, frozen=True, rename="camel"):
    pass


class RootSetting(_Section, frozen=True):
    path: str
    read_only: bool = False


class Tls(_Section, frozen=True):
    cert: str
    key: str


class ClientSetting(_Section, frozen=True):
    tools: tuple[str, ...] = ("*",)
    calls_per_minute: int | None = None
    discovery: Literal["list", "search"] = "list"


class Confine(_Section, frozen=True):
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    network: bool = False


class ServerSetting(_Section, frozen=True):
    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = {}
    type: str | None = None
    prefix: str | None = None
    trust: bool = False
    disabled: bool = False
    legacy: bool = False
    description: str = ""
    call_seconds: float | None = None
    confine: Confine | None = None
    oauth: Json | None = None


class Llm(_Section, frozen=True):
    provider: str | None = None
    model: str | None = None
    base_url: str | None = None
    max_steps: int | None = None
    context_tokens: int | None = None


class Provider(_Section, frozen=True):
    base_url: str
    model: str | None = None
    api_key_env: str | None = None


class Logging(_Section, frozen=True):
    level: str = "info"
    max_size_mb: float = msgspec.field(default=10, name="maxSizeMB")
    keep: int = 10


class Limits(_Section, frozen=True):
    call_seconds: float = 60
    result_characters: int = 50_000
    request_mb: float = msgspec.field(default=32, name="requestMB")
    calls_in_flight: int = 1024
    approval_seconds: float = 300

    @property
    def request_bytes(self) -> int:
        return int(self.request_mb * MEGABYTE)


class JournalSetting(_Section, frozen=True):
    keep_days: float = 30
    max_size_mb: float = msgspec.field(default=2048, name="maxSizeMB")


class Settings(_Section, frozen=True):
    host: str = "127.0.0.1"
    server_port: int = 5000
    allowed_hosts: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()
    tls: Tls | None = None
    sandbox_roots: tuple[str | RootSetting, ...] = (DEFAULT_ROOT,)
    hidden_paths: tuple[str, ...] = ()
    """Patterns that follow `HIDDEN_PATHS`, so that adding one cannot expose the usual secrets."""
    protected_paths: tuple[str, ...] = ()
    """Patterns that follow `PROTECTED_PATHS`."""
    permissions: dict[str, bool] = {}
    tools: dict[str, Mode] = {}
    plugins: dict[str, Json] = {}
    clients: dict[str, ClientSetting] = {}
    mcp_servers: dict[str, ServerSetting] = {}
    llm: Llm = Llm()
    providers: dict[str, Provider] = {}
    logging: Logging = Logging()
    limits: Limits = Limits()
    journal: JournalSetting = JournalSetting()

    @property
    def allowed(self) -> frozenset[Permission]:
        return frozenset(
            each for each in Permission if self.permissions.get(each, each not in OFF_BY_DEFAULT)
        )

    @property
    def roots(self) -> list[RootSetting]:
        return [RootSetting(each) if isinstance(each, str) else each for each in self.sandbox_roots]


def first_settings() -> Json:
    """What a new config.json holds: the defaults that people most often change."""
    defaults = Settings()
    return {
        "host": defaults.host,
        "serverPort": defaults.server_port,
        "sandboxRoots": [DEFAULT_ROOT],
        "permissions": {each.value: each in defaults.allowed for each in Permission},
        "tools": {},
        "mcpServers": {},
    }
