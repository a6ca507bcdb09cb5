"""Every request here goes to a server that the tests start on loopback."""

import gzip
import json
import posixpath
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcphub import ToolError
from mcphub.testing import Harness
from ums_fetch.api import Api

POSTS = [{"id": 1, "title": "Bäcker 中"}, {"id": 2**70, "title": "large"}]
MANY = [{"id": number, "text": "x" * 100} for number in range(2000)]
HUGE = b"[" + b"0," * 2_000_000 + b"0]"
PAGES = {
    "posts": (200, {}, json.dumps(POSTS, ensure_ascii=False).encode()),
    "bom": (200, {}, '{"a":"é"}'.encode("utf-8-sig")),
    "latin": (200, {"Content-Type": "text/json; charset=iso-8859-1"}, '{"a":"é"}'.encode("cp1252")),
    "zipped": (200, {"Content-Encoding": "gzip"}, gzip.compress('{"a":"é"}'.encode())),
    "many": (200, {}, json.dumps({"total": 2000, "items": MANY}).encode()),
    "html": (200, {"Content-Type": "text/html"}, b"<html>Sign in</html>"),
    "deep": (200, {}, b"[" * 100_000),
    "endless": (200, {}, HUGE),
    "promised": (200, {"Content-Length": "9000000"}, b"["),
    "short": (200, {"Content-Length": "100"}, b"[1]"),
    "bomb": (200, {"Content-Encoding": "gzip"}, gzip.compress(HUGE)),
    "loop": (302, {"Location": "loop"}, b""),
    "missing": (404, {}, b"No such post"),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.path)
        url = urlsplit(self.path)
        name = url.path.removeprefix("/v1/")
        echo = json.dumps({"path": self.path, "key": self.headers["X-Key"]}).encode()
        status, headers, body = PAGES.get(name, (200, {}, echo))
        if name == "go":
            status, headers = 302, {"Location": parse_qs(url.query)["to"][0]}
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        with suppress(OSError):
            while name == "drip" and not self.server.done.wait(0.05):
                self.wfile.write(b" ")
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.done = [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.done.set()
            server.shutdown()


@pytest.fixture(scope="module")
def api():
    with serving() as server:
        yield server


@pytest.fixture(scope="module")
def other():
    with serving() as server:
        yield server


def start(root, **plugin):
    allowed = {"permissions": {"allowNetworkAccess": True}, "plugins": {"ums-fetch": plugin}}
    return Harness("ums-fetch", roots=[root], settings=allowed)


@pytest.fixture(scope="module")
def hub(api, tmp_path_factory):
    root = tmp_path_factory.mktemp("fetch")
    with start(root, baseUrl=f"{api.url}/v1", maxSizeMB=1, headers={"X-Key": "k"}) as hub:
        yield hub


@pytest.fixture
def fetch(hub, api):
    api.seen.clear()
    return lambda endpoint, **more: hub.call("fetch_external_data", endpoint=endpoint, **more)


def test_a_list_comes_with_its_count(fetch, api):
    for endpoint in ("posts", "/posts", f"{api.url}/v1/posts", "go?to=posts"):
        assert fetch(endpoint) == {"data": POSTS, "count": 2, "change": None}


@pytest.mark.parametrize(
    ("endpoint", "sent"),
    [
        ("a b?q=é#top", "/v1/a%20b?q=%C3%A9"),
        ("projects/a%2Fb", "/v1/projects/a%2Fb"),
        ("items:search", "/v1/items:search"),
        ("compare/a...b?up=../..", "/v1/compare/a...b?up=../.."),
        ("", "/v1"),
    ],
)
def test_what_the_server_receives(fetch, endpoint, sent):
    assert fetch(endpoint)["data"] == {"path": sent, "key": "k"}


@pytest.mark.parametrize("endpoint", ["bom", "latin", "zipped"])
def test_encodings(fetch, endpoint):
    assert fetch(endpoint)["data"] == {"a": "é"}


def test_no_endpoint_or_redirect_leaves_the_base_url(fetch, api, other):
    elsewhere = other.url.removeprefix("http://")
    ways_out = [
        *("../admin", "a/../../admin", "%2e%2e/admin", "..%2fadmin", "%252e%252e%252fadmin"),
        *("..\\admin", "..;/admin", "．．/admin", "%c0%ae%c0%ae/admin", "../v1x"),
        *(f"{other.url}/v1/", f"//{elsewhere}/v1/", f"{api.url}@{elsewhere}/v1/"),
        *(f"{api.url}/admin", f"{api.url}/v1x", f"{api.url}/v1/".replace("http", "https")),
    ]
    for way in ways_out:
        with pytest.raises(ToolError, match="leads outside"):
            fetch(way)
    assert api.seen == []
    for way in ("../admin", "/admin", "..%252fadmin", f"{other.url}/v1/", f"//{elsewhere}/v1/"):
        with pytest.raises(ToolError, match=r"redirect.*leads outside"):
            fetch(f"go?to={way}")
    assert all(path.startswith("/v1/go?") for path in api.seen)
    assert other.seen == []


PIECES = [*"/\\.@:?#;%a ", "..", "%2e", "%2f", "%25", "%5c", "//", "http://", "v1"]


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_endpoint_is_refused_or_lies_below_the_base_url(endpoint):
    try:
        url = urlsplit(str(Api({"baseUrl": "http://api.invalid/v1/"}).resolve(endpoint)))
    except ToolError:
        return
    path = posixpath.normpath(unquote(unquote(url.path)).replace("\\", "/"))
    assert (url.netloc, path.split("/")[1]) == ("api.invalid", "v1")


@pytest.mark.parametrize(
    ("endpoint", "message"),
    [
        ("missing", "404 Not Found. No such post"),
        ("html", "text/html that is not JSON"),
        ("deep", "not JSON"),
        ("short", "could not be fetched"),
        ("endless", "more than 1 MB"),
        ("promised", "more than 1 MB"),
        ("bomb", "more than 1 MB"),
        ("loop", "redirects more than"),
        ("a\r\nX-Key: mine", "control characters"),
    ],
)
def test_a_failure_names_its_cause_and_saves_nothing(fetch, hub, endpoint, message):
    with pytest.raises(ToolError, match=message):
        fetch(endpoint, save_to="failed.json")
    assert not (hub.root / "failed.json").exists()


def test_a_long_answer_is_cut_and_can_be_saved_whole(fetch, hub):
    result = fetch("many")
    items = result["data"]["items"]
    assert len(items) > 100
    assert items == MANY[: len(items)]
    assert f"first {len(items)} of 2,000" in result["note"]
    assert len(json.dumps(result, separators=(",", ":"))) <= 50_000

    assert fetch("many", save_to="new/many.json")["path"] == "new/many.json"
    assert (hub.root / "new/many.json").read_bytes() == PAGES["many"][2]
    hub.call("undo")
    assert not (hub.root / "new").exists()


@pytest.mark.parametrize("path", ["../out.json", ".env", ".git/config"])
def test_a_forbidden_file_is_refused_before_the_request(fetch, api, path):
    with pytest.raises(ToolError, match=r"outside|hidden|protected"):
        fetch("posts", save_to=path)
    assert api.seen == []


def test_the_time_limit_covers_an_answer_that_keeps_dripping(api, tmp_path):
    hub = start(tmp_path, baseUrl=f"{api.url}/v1", timeoutSeconds=0.3)
    with hub, pytest.raises(ToolError, match=r"more than 0\.3 seconds"):
        hub.call("fetch_external_data", endpoint="drip")


async def test_a_server_that_is_down():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        api = Api({"baseUrl": f"http://127.0.0.1:{closed.getsockname()[1]}"})
        with pytest.raises(ToolError, match="could not be fetched"):
            await api.get(api.resolve("posts"))


def test_the_network_is_off_by_default(api, tmp_path):
    api.seen.clear()
    chosen = {"plugins": {"ums-fetch": {"baseUrl": api.url}}}
    hub = Harness("ums-fetch", roots=[tmp_path], settings=chosen)
    with hub, pytest.raises(ToolError, match="allowNetworkAccess"):
        hub.call("fetch_external_data", endpoint="posts")
    assert api.seen == []


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        ({}, r"Set plugins\.ums-fetch\.baseUrl"),
        ({"baseUrl": "api.invalid"}, r"Set plugins\.ums-fetch\.baseUrl"),
        ({"baseURL": "http://api.invalid"}, "unknown field `baseURL`"),
        ({"baseUrl": "http://me:secret@api.invalid"}, "headers"),
    ],
)
def test_bad_settings(plugin, message):
    with pytest.raises(ToolError, match=message):
        Api(plugin)
