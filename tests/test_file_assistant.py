"""Everyday jobs, done through the official SDK's client on one real hub, and then undone."""

import gzip
import json
import os
import time
from datetime import datetime
from functools import partial

import pytest

from tests.support import Site, snapshot

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR error http://ns.adobe.com/xap/"
PROJECT = {
    "README.md": "# Shop\n\nReport an error at http://example.com or https://example.org.\n",
    "src/app.py": 'API = "http://api.example.com"\n\nraise ValueError("bad")\n',
    "src/links.py": 'HOME = "http://example.com"\n',
    "deploy.sh": "#!/bin/sh\r\ncurl http://example.com/café || echo ERROR\r\n".encode("latin-1"),
    "export.csv": "état;url\r\nerror;http://example.fr\r\n".encode("utf-16"),
    "logo.png": PNG,
    ".env": "ON_ERROR=http://user:secret@example.com\n",
    ".gitignore": "node_modules/\n",
    "node_modules/left-pad/index.js": "// error: see http://example.com\n",
}
DOWNLOADS = {
    "Invoice March.PDF": "2026-03-14",
    "report (1).pdf": "2026-03-30",
    "Screenshot 2026-11-02 at 9.41\u202fAM.png": "2026-11-02",
    "source-1.2.tar.gz": "2025-12-31",
    "LICENSE": "2026-11-20",
}


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("assistant"))
    yield site.serve("ums-search", "ums-replace", "ums-organize", "ums-logs")
    site.close()


async def succeed(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def assert_upgraded(project):
    assert {name: (project / name).read_bytes() for name in PROJECT} == {
        name: content.encode() if isinstance(content, str) else content
        for name, content in PROJECT.items()
    } | {
        "README.md": b"# Shop\n\nReport an error at https://example.com or https://example.org.\n",
        "src/app.py": b'API = "https://api.example.com"\n\nraise ValueError("bad")\n',
        "deploy.sh": b"#!/bin/sh\r\ncurl https://example.com/caf\xe9 || echo ERROR\r\n",
        "export.csv": "état;url\r\nerror;https://example.fr\r\n".encode("utf-16"),
    }


async def test_replace_http_in_the_files_that_contain_error(hub):
    project = write(hub.site.root / "project", PROJECT)
    (project / "deploy.sh").chmod(0o755)
    before = snapshot(project)
    async with hub.client() as client:
        call = partial(succeed, client)
        found = await call("search_files", query="error", by="content", path="project")
        assert (found["total"], found["skipped"]) == (4, {"binary": 1, "ignored": 1})
        changes = [
            await call("replace_text", search="http", replace="https", path=file["path"])
            for file in found["files"]
        ]
        assert_upgraded(project)
        assert sum(change["skipped"] for change in changes) == 1
        for _ in changes:
            await call("undo")
    assert snapshot(project) == before


async def test_the_same_as_one_operation_with_one_undo(hub):
    project = write(hub.site.root / "operation", PROJECT)
    before = snapshot(project)
    find = {"query": "error", "by": "content", "path": "operation"}
    fix = {"path": {"$from": "item.path"}, "search": "http://", "replace": "https://"}
    steps = [
        {"id": "find", "tool": "search_files", "args": find},
        {"id": "fix", "tool": "replace_text", "for_each": "find.files", "args": fix},
    ]
    async with hub.client() as client:
        done = await succeed(client, "run_operation", steps=steps)
        assert_upgraded(project)
        await succeed(client, "undo", change=done["change"])
    assert snapshot(project) == before


async def test_an_operation_sees_every_match_and_not_one_page(hub):
    many = write(hub.site.root / "many", {f"{n}.txt": "error\n" * 12 for n in range(130)})
    fix = {"path": {"$from": "item.path"}, "search": "error", "replace": "fine"}
    steps = [
        {"id": "find", "tool": "search_files", "args": {"query": "error", "by": "content"}},
        {"id": "fix", "tool": "replace_text", "for_each": "find.files", "args": fix},
    ]
    steps[0]["args"]["path"] = "many"
    async with hub.client() as client:
        await succeed(client, "run_operation", steps=steps)
    assert {path.read_text() for path in many.iterdir()} == {"fine\n" * 12}


@pytest.mark.parametrize("by", ["extension", "modified", "date"])
async def test_organize_a_downloads_folder(hub, by):
    started = time.strftime("%Y-%m")
    downloads = write(hub.site.root / by, {name: name for name in DOWNLOADS})
    for name, day in DOWNLOADS.items():
        os.utime(downloads / name, (0, datetime.fromisoformat(f"{day}T12:00").timestamp()))
    before = snapshot(downloads)
    async with hub.client() as client:
        call = partial(succeed, client)
        result = await call("organize_files", by=by, path=by)
        if by == "extension":
            folders = ["pdf", "pdf", "png", "tar.gz", "no_extension"]
        elif "modif" in str(result["dated_by"]):
            folders = [day[:7] for day in DOWNLOADS.values()]
        else:
            assert by == "date"
            folders = [started] * len(DOWNLOADS)
        assert files_in(downloads) == sorted(map(os.path.join, folders, DOWNLOADS))
        assert result["moved"] == len(DOWNLOADS)
        assert (await call("organize_files", by=by, path=by))["moved"] == 0
        await call("undo", change=result["change"])
    assert snapshot(downloads) == before


async def test_count_the_404s_of_an_access_log(hub):
    requests = [("/", 200, 404), ("/item/404", 200, 51), ("/old", 404, 9), ("/old?a=1", 404, 9)]
    requests += [("/favicon.ico", 404, 0), ("/cart", 500, 77)]
    log = "".join(
        f'192.0.2.{n} - - [02/Jan/2027:10:00:{n:02} +0000] "GET {url} HTTP/1.1" {status} {size} '
        '"-" "Mozilla/5.0 (X11; Linux x86_64)"\n'
        for n, (url, status, size) in enumerate(requests * 5)
    )
    files = {"access.log": log, "access.log.1.gz": gzip.compress(log.encode())}
    write(hub.site.root / "logs", files)
    async with hub.client() as client:
        call = partial(succeed, client, "analyze_logs")
        counted = await call(path="logs/access.log*", status="404", group_by="path")
        bare = await call(path="logs/access.log", pattern="404")
    assert counted["count"] == 30
    assert counted["groups"] == [
        {"value": "/old", "count": 20},
        {"value": "/favicon.ico", "count": 10},
    ]
    assert (bare["count"], bare["by_status"]) == (25, {"404": 15, "200": 10})
