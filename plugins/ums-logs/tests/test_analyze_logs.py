import codecs
import gzip
import json
import unicodedata
from datetime import UTC, datetime

import pytest

from mcphub import ToolError
from mcphub.testing import Harness


def request(path, status, size=10, hour=10):
    return (
        f'10.0.0.1 - - [02/Jan/2027:{hour}:00:00 +0000] "GET {path} HTTP/1.1" {status} {size} '
        '"-" "curl/8"\n'
    )


ACCESS = (
    request("/café", 404)
    + request("/page/404", 200, hour=11)
    + request("/a", 200, size=404, hour=11)
    + "a broken line\n\n"
    + request("/café?x=1", 404, hour=12)
    + request("/b", 404, hour=12)
    + request("/c", 503, hour=13)
)
APP = """\
2027-01-02 10:00:00 INFO started user=ann
2027-01-02 10:05:00 ERROR timeout user=bob
Traceback (most recent call last):
2027-01-03 11:00:00 WARN slow user=bob
2027-01-03 11:30:00 FATAL timeout user=bob user=eve
"""


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    root = tmp_path_factory.mktemp("logs") / "root"
    root.mkdir()
    (root / "access.log").write_text(ACCESS, encoding="utf-8")
    (root / "app.log").write_text(APP)
    with Harness("ums-logs", roots=[root]) as hub:
        yield hub


@pytest.fixture
def analyze(hub):
    return lambda path, **arguments: hub.call("analyze_logs", path=path, **arguments)


def groups(result):
    return [(group["value"], group["count"]) for group in result["groups"]]


def test_a_status_is_counted_by_its_field(analyze):
    result = analyze("access.log", status=404, group_by="path")
    assert result["count"] == 3
    assert groups(result) == [("/café", 2), ("/b", 1)]
    assert [sample["line"] for sample in result["samples"]] == [1, 6, 7]
    assert result["unparsed"] == 1
    assert result["first_unparsed"] == {"path": "access.log", "line": 4, "text": "a broken line"}
    assert datetime.fromisoformat(result["first_seen"]) == datetime(2027, 1, 2, 10, tzinfo=UTC)
    assert datetime.fromisoformat(result["last_seen"]) == datetime(2027, 1, 2, 12, tzinfo=UTC)


def test_a_bare_404_gets_the_breakdown_by_status(analyze):
    result = analyze("access.log", pattern="404")
    assert (result["count"], result["by_status"]) == (5, {"200": 2, "404": 3})
    assert groups(result) == [("404", 3), ("200", 2)]
    assert result["hint"].startswith("3 lines have the status 404")


def test_unparsed_lines_stay_in_the_count(analyze):
    result = analyze("access.log")
    assert (result["count"], result["unparsed"]) == (7, 1)
    assert (None, 1) in groups(result)


@pytest.mark.parametrize(
    ("path", "filters", "count"),
    [
        ("access.log", {"status": "4xx"}, 3),
        ("access.log", {"status": "200, 500-599"}, 3),
        ("access.log", {"status": "404", "pattern": "CAFÉ"}, 0),
        ("access.log", {"status": "404", "pattern": "café"}, 2),
        ("access.log", {"level": "error"}, 1),
        ("access.log", {"since": "2027-01-02T11:00Z", "until": "2027-01-02T12:00Z"}, 4),
        ("app.log", {"level": "ERROR"}, 1),
        ("app.log", {"level": "warn+"}, 3),
        ("app.log", {"pattern": "error|traceback"}, 2),
        ("app.log", {"until": "2027-01-02"}, 2),
        ("app.log", {"since": "2027-01-03", "level": "critical"}, 1),
    ],
)
def test_filters(analyze, path, filters, count):
    assert analyze(path, **filters)["count"] == count


def test_grouping_by_capture_and_time(analyze):
    result = analyze("app.log", pattern=r"user=(?P<who>\w+)", level="warning+")
    assert groups(result) == [("bob", 3)]
    assert result["samples"][-1]["text"] == APP.splitlines()[-1]
    by_hour = analyze("app.log", pattern="user", group_by="hour")
    assert groups(by_hour) == [("2027-01-02 10:00", 2), ("2027-01-03 11:00", 2)]


def test_json_lines(hub, analyze):
    records = [{"ts": 1798884000 + n, "level": "info", "req": {"user": n % 2}} for n in range(300)]
    records.append({"ts": 1798885000, "severity": "ERROR", "late": "yes"})
    (hub.root / "j.log").write_text("\n".join(map(json.dumps, records)) + '\n{"cut')
    assert groups(analyze("j.log", group_by="req.user")) == [("0", 150), ("1", 150), (None, 2)]
    result = analyze("j.log", level="error", group_by="late")
    assert (groups(result), result["unparsed"]) == ([("yes", 1)], 1)


FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "unended": lambda text: text.rstrip().encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "latin-1": lambda text: text.encode("latin-1"),
    "mixed": lambda text: text.encode().replace("é".encode(), b"\xe9", 1),
    "cut letter": lambda text: text.encode().replace(b"/ok", b"/\xe2\x82", 1),
    "colours": lambda text: text.replace("GET", "\x1b[1;32mGET\x1b[0m", 1).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip-latin-1": lambda text: gzip.compress(text.encode("latin-1")),
}


@pytest.mark.parametrize("form", FORMS)
def test_however_a_log_is_saved_the_result_is_the_same(hub, analyze, form):
    text = request("/first", 404) + request("/ok", 200) * 4000 + ACCESS  # Accents come late.
    queries = [{"status": 404, "group_by": "path"}, {"pattern": r'^10.* (?P<p>/\w+é)\b.*8"$'}]
    results = []
    for data in (text.encode(), FORMS[form](text)):
        (hub.root / "saved.log").write_bytes(data)
        results.append([analyze("saved.log", **query) for query in queries])
    assert results[0] == results[1]
    assert [result["count"] for result in results[1]] == [4, 2]


@pytest.mark.parametrize(
    "data",
    [
        "ERROR „groß“ Bär\n".encode("cp1252"),  # Two of these bytes also make a UTF-8 letter.
        unicodedata.normalize("NFD", "ERROR groß Bär\n").encode(),
    ],
)
def test_accents_are_found_however_they_are_stored(hub, analyze, data):
    (hub.root / "de.log").write_bytes(data)
    assert [analyze("de.log", pattern=word)["count"] for word in ("groß", "bär")] == [1, 1]


def test_a_level_is_read_beside_a_time_that_is_not(hub, analyze):
    (hub.root / "us.log").write_text("01/02/2027 9:00:00 AM ERROR a\n10:00:00.123 [main] INFO b\n")
    assert groups(analyze("us.log")) == [("error", 1), ("info", 1)]
    with pytest.raises(ToolError, match="No line has the field 'time'"):
        analyze("us.log", since="2027-01")


def test_many_small_logs_and_a_large_one_keep_their_order_and_line_numbers(hub, analyze):
    (hub.root / "jobs").mkdir()
    for n in range(600):
        before = request("/ok", 200) * (4000 if n == 1 else n % 3)
        (hub.root / f"jobs/{n:03}.log").write_text(before + request("/lost", 404))
    for query in ({"status": 404}, {"pattern": "lost"}, {"pattern": "lo.t"}):
        result = analyze("jobs", samples=4, **query)
        assert (result["count"], result["files"]) == (600, 600)
        assert [(each["path"][5:8], each["line"]) for each in result["samples"]] == [
            ("000", 1),
            ("001", 4001),
            ("002", 3),
            ("003", 1),
        ]


def test_a_named_encoding(hub, analyze):
    (hub.root / "ru.log").write_bytes("ERROR сбой\n".encode("cp1251"))
    assert analyze("ru.log", pattern="сбой", encoding="cp1251")["count"] == 1


def test_a_glob_covers_rotated_logs_and_nothing_hidden_or_outside(hub, analyze):
    folder, outside = hub.root / "var", hub.root.parent / "outside.log"
    folder.mkdir()
    (folder / "a.log").write_text(request("/a", 404))
    (folder / "a.log.1.gz").write_bytes(gzip.compress(request("/b", 404).encode() * 2))
    (folder / "empty.log").touch()
    (folder / "a.pdf").write_bytes(b"%PDF-1.7\n404")
    for secret in (folder / ".env", outside):
        secret.write_text(request("/secret", 404))
    (folder / "link.log").symlink_to(outside)
    for path in ("var", "var/*"):
        result = analyze(path, status=404, group_by="file")
        assert groups(result) == [("var/a.log.1.gz", 2), ("var/a.log", 1)]
        assert result["skipped"] == 1
        assert "secret" not in str(result)
    for path in ("var/link.log", "../outside.log", str(outside), "../*.log"):
        with pytest.raises(ToolError, match="outside the sandbox"):
            analyze(path)
    with pytest.raises(ToolError, match="hidden"):
        analyze("var/.env")
    with pytest.raises(ToolError, match="application/pdf"):
        analyze("var/a.pdf")


def test_a_cut_gzip_file_is_counted_as_far_as_it_goes(hub, analyze):
    data = gzip.compress("".join(request(f"/{n}", 404) for n in range(5000)).encode())
    (hub.root / "cut.gz").write_bytes(data[: len(data) // 2])
    result = analyze("cut.gz", status=404)
    assert 1000 < result["count"] < 5000
    assert "damaged" in result["note"]


def test_more_groups_than_memory_holds_are_still_exact(hub, analyze):
    ids = [f"{n:0300}" for n in range(60_000)]
    (hub.root / "ids.log").write_text("\n".join(["x", *ids, "x", "y", "x", "y"]))
    result = analyze("ids.log", pattern="(?P<id>.+)", limit=3)
    assert (result["distinct"], groups(result)) == (60_002, [("x", 3), ("y", 2), (ids[0], 1)])
    assert "offset=3" in result["note"]
    result = analyze("ids.log", pattern="(?P<id>.+)", limit=10**30, offset=3, samples=1000)
    assert groups(result)[0] == (ids[1], 1)
    assert len(json.dumps(result, separators=(",", ":"))) <= 50_000


def test_nested_quantifiers_and_a_huge_line(hub, analyze):
    (hub.root / "long.log").write_text("a" * 5_000_000 + "!\naaa\n")
    assert analyze("long.log", pattern="^(a+)+$")["count"] == 1
    assert len(str(analyze("long.log", pattern="(?P<all>a+)"))) < 5000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pattern": "a("}, "not a valid regex"),
        ({"pattern": r"a\nb"}, "within one line"),
        ({"status": "404s"}, "not a status"),
        ({"status": 404}, "No line has the field 'status'"),
        ({"level": "loud"}, "not a level"),
        ({"group_by": "mesage"}, "Did you mean 'message'"),
        ({"since": "01/02/2027"}, "ambiguous"),
        ({"since": "2027-02", "until": "2027-01"}, "not before"),
    ],
)
def test_bad_arguments(analyze, arguments, message):
    with pytest.raises(ToolError, match=message):
        analyze("app.log", **arguments)
