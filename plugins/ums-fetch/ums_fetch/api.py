"""Requests that stay below the base URL, within limits of size and time."""

import asyncio
import re
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import unquote

import aiohttp
import msgspec
from yarl import URL

from mcphub import ToolError
from mcphub.files import Text

_SETTINGS = "plugins.ums-fetch"
_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 5
_LONGEST_ENDPOINT = 8000
_MOST_DECODINGS = 4
_QUOTED = 300
_Positive = Annotated[float, msgspec.Meta(gt=0)]


class Settings(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    base_url: str = ""
    headers: dict[str, str] = {}
    max_size: _Positive = msgspec.field(default=10, name="maxSizeMB")
    timeout_seconds: _Positive = 20


class Api:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        try:
            self._settings = msgspec.convert(settings, Settings)
            self._base = base = URL(self._settings.base_url.strip())
        except ValueError as error:
            raise ToolError(f"The setting {_SETTINGS} is wrong: {error}.") from None
        if base.scheme not in ("http", "https") or not base.host:
            raise ToolError(
                f"Set {_SETTINGS}.baseUrl in config.json to the API's address, "
                "such as https://api.example.com/v1. Nothing else can be fetched."
            )
        if base.raw_user or base.raw_password or base.raw_query_string or base.raw_fragment:
            raise ToolError(
                f"{_SETTINGS}.baseUrl must end with its path and hold no password. "
                f"Put credentials in {_SETTINGS}.headers."
            )
        self._prefix = base.raw_path.rstrip("/") + "/"

    def resolve(self, endpoint: str) -> URL:
        """The URL of a path below the base URL. A whole URL is accepted if it lies there too."""
        endpoint = endpoint.strip()
        if len(endpoint) > _LONGEST_ENDPOINT or re.search(r"[\x00-\x1f\x7f]", endpoint):
            raise ToolError(
                f"An endpoint has at most {_LONGEST_ENDPOINT} characters and no control characters."
            )
        if re.match(r"(?i)[a-z][a-z0-9+.-]*://|//|\?|$", endpoint):
            return self._follow(self._base, endpoint, "The endpoint")
        folder = self._base.with_path(self._prefix, encoded=True)
        return self._follow(folder, "./" + endpoint.removeprefix("/"), "The endpoint")

    def _follow(self, start: URL, reference: str, what: str) -> URL:
        try:
            url = start.join(URL(reference)).with_fragment(None)
            if self._holds(url):
                return url
        except ValueError:
            pass
        raise ToolError(
            f"{what} {reference[:_QUOTED]!r} leads outside {self._base}, and only what lies below "
            f"that can be fetched (setting {_SETTINGS}.baseUrl)."
        )

    def _holds(self, url: URL) -> bool:
        base = self._base
        return (
            (url.scheme, url.raw_host, url.port) == (base.scheme, base.raw_host, base.port)
            and url.raw_user is url.raw_password is None
            and (url.raw_path + "/").startswith(self._prefix)
            and not _may_climb(url.raw_path[len(self._prefix) :])
        )

    async def get(self, url: URL) -> tuple[str, Any]:
        """The JSON at a URL from `resolve`, as text and parsed."""
        seconds = self._settings.timeout_seconds
        headers = {"Accept": "application/json", **self._settings.headers}
        try:
            async with (
                asyncio.timeout(seconds),
                aiohttp.ClientSession(headers=headers, timeout=aiohttp.ClientTimeout()) as session,
            ):
                for _ in range(1 + _MOST_REDIRECTS):
                    async with session.get(url, allow_redirects=False) as response:
                        if response.status not in _REDIRECTS or "Location" not in response.headers:
                            return await self._read(response)
                        url = self._follow(url, response.headers["Location"], "The redirect to")
        except TimeoutError:
            raise ToolError(
                f"{url} took more than {seconds:g} seconds (setting {_SETTINGS}.timeoutSeconds)."
            ) from None
        except aiohttp.ClientError as error:
            raise ToolError(f"{url} could not be fetched: {error}") from None
        raise ToolError(f"{url} redirects more than {_MOST_REDIRECTS} times.")

    async def _read(self, response: aiohttp.ClientResponse) -> tuple[str, Any]:
        url = response.url
        if response.status >= 300:
            start = (await response.content.read(_QUOTED)).decode(errors="replace")
            raise ToolError(f"{url} answered {response.status} {response.reason}. {start}".strip())
        most = self._settings.max_size * 1e6
        too_large = ToolError(
            f"{url} has more than {self._settings.max_size:g} MB. "
            f"Ask for less, or raise the setting {_SETTINGS}.maxSizeMB."
        )
        if (response.content_length or 0) > most:
            raise too_large
        body = bytearray()
        async for block in response.content.iter_chunked(1 << 16):  # These come decompressed.
            body += block
            if len(body) > most:
                raise too_large
        if response.status == 204:
            return "null", None
        text = Text.decode(bytes(body), str(url), response.charset).text
        try:
            return text, msgspec.json.decode(text)
        except (ValueError, RecursionError):
            raise ToolError(
                f"{url} answered with {response.content_type} that is not JSON: {text[:_QUOTED]!r}"
            ) from None


def _may_climb(path: str) -> bool:
    """Whether some server would find `..` in the path, however it decodes and splits it."""
    for _ in range(_MOST_DECODINGS):
        path, before = unicodedata.normalize("NFKC", unquote(path)), path
        if path == before:
            names = re.split(r"[/\\;?#\0]", path)
            # Bytes that are not UTF-8 may be an overlong form of a dot.
            return "\ufffd" in path or any(".." in n and not n.strip(". \t\r\n") for n in names)
    return True
