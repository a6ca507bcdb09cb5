"""Lines as real programs write them, and the fields that they must give."""

import re
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ums_logs.formats import Access, recognise
from ums_logs.timestamps import extremes, seconds

REQUEST = '[02/Jan/2027:10:00:00 +0000] "GET /a?b=1 HTTP/1.1" 404 12'
LINES = [
    (
        f'10.0.0.1 - jo ann {REQUEST} "http://r/" "curl/8"',
        "access",
        {"ip": "10.0.0.1", "user": "jo ann", "path": "/a", "url": "/a?b=1", "agent": "curl/8"},
    ),
    (f"::1 - - {REQUEST}", "access", {"ip": "::1", "status": "404", "level": "warning"}),
    (f"a.org:443 10.0.0.1 - - {REQUEST}", "access", {"host": "a.org", "ip": "10.0.0.1"}),
    (f"10.0.0.1, 10.0.0.2 - - {REQUEST}", "access", {"ip": "10.0.0.1", "size": "12"}),
    (
        r'1.1.1.1 - - [02/Jan/2027:10:00:00 +0000] "GET /\" 404 1 HTTP/1.1" 200 5',
        "access",
        {"status": "200"},
    ),
    (
        r'1.1.1.1 - - [02/Jan/2027:10:00:00 +0000] "\x16\x03" 400 0 "-" "-"',
        "access",
        {"status": "400", "method": None},
    ),
    (
        "Jan  2 10:00:00 web sshd[41]: error: no key",
        "syslog",
        {"host": "web", "program": "sshd", "pid": "41", "level": "error"},
    ),
    (
        "2027-01-02T10:00:00.123456+00:00 web kernel: an error was corrected",
        "syslog",
        {"program": "kernel", "level": None, "message": "an error was corrected"},
    ),
    (
        '<35>1 2027-01-02T10:00:00Z web su 7 ID47 [a@1 b="c"] it failed',
        "syslog",
        {"program": "su", "pid": "7", "level": "error", "message": "it failed"},
    ),
    ("2027-01-02T10:00:00Z ERROR db: gone", "text", {"level": "error", "message": "db: gone"}),
    (
        "2027-01-02 10:00:00,123 - app - WARNING - low",
        "text",
        {"level": "warning", "message": "low"},
    ),
    ("2027-01-02 10:00:00 INFO retry after ERROR", "text", {"level": "info"}),
    ("2027-01-02 10:00:00 info retry after ERROR", "text", {"level": "info"}),
    ("2027-01-02 10:00:00 saw an error today", "text", {"level": None}),
    ("[2027-01-02 10:00:00] prod.ERROR: boom", "text", {"level": "error", "message": "boom"}),
    ("2027/01/02 10:00:00 [crit] 1#1: open()", "text", {"level": "critical"}),
    (
        "[Sat Jan 02 10:00:00.123456 2027] [core:error] [pid 1] no",
        "text",
        {"level": "error", "time": "Jan 02 10:00:00.123456 2027"},
    ),
    (
        "WARN [2027-01-02 10:00:00] slow",
        "text",
        {"level": "warning", "time": "2027-01-02 10:00:00", "message": "slow"},
    ),
    ("10:00:00.123 [main] ERROR a.App - boom", "text", {"level": "error", "time": None}),
    ('{"status":500.0,"ms":1.5}', "json", {"status": "500", "ms": "1.5"}),
    ("ERROR:root:boom", "text", {"level": "error", "time": None, "message": "root:boom"}),
    (
        'time="2027-01-02T10:00:00Z" level=warn msg="slow"',
        "text",
        {"level": "warning", "time": "2027-01-02T10:00:00Z"},
    ),
    (
        '{"level":50,"time":1798884000000,"msg":"x","res":{"statusCode":502},"ok":false}',
        "json",
        {"level": "error", "status": "502", "message": "x", "ok": "false", "res.none": None},
    ),
]


@pytest.mark.parametrize(("line", "name", "fields"), LINES)
def test_fields(line, name, fields):
    form = recognise([line])
    records = form.parse([line])
    assert form.name == name
    assert {field: form.column(records, field)[0] for field in fields} == fields


NOON = datetime(2027, 1, 2, 12, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "stamp",
    [
        "02/Jan/2027:07:00:00 -0500",
        "2027-01-02T13:00:00+01:00",
        "2027-01-02 12:00:00,000 +0000",
        "2027/01/02 12:00:00 UTC",
        "2027-01-02T12:00:00.000000000Z",
        f"{NOON:.0f}",
        f"{NOON * 1000:.0f}",
    ],
)
def test_timestamps(stamp):
    assert seconds(stamp, NOON) == NOON


def test_a_missing_year_is_the_last_that_fits():
    assert seconds("Dec 31 23:00:00", NOON) == datetime(2026, 12, 31, 23).timestamp()
    assert seconds("Jan  1 01:00:00", NOON) == datetime(2027, 1, 1, 1).timestamp()
    assert seconds("Feb 29 01:00:00", NOON) == datetime(2024, 2, 29, 1).timestamp()


PIECES = [*'"\\ []-,:/', "404", "200", "GET ", "Jan", "2027", "a", "10:00:00", '" 200 ', "é"]
SCRAPS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


@settings(derandomize=True, deadline=None, database=None)
@given(SCRAPS)
def test_any_text_is_a_time_or_none(stamp):
    assert isinstance(seconds(stamp, NOON), float | None)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(SCRAPS, SCRAPS, SCRAPS)
def test_a_line_that_ripgrep_drops_for_its_status_has_that_status(client, request, rest):
    form, line = Access(), f'a{client} - - [t] "{request}" 200 {rest}'
    if re.match(form.with_status(["200"]).removeprefix("(?-u)"), line):
        assert form.column(form.parse([line]), "status") == ["200"]


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["%d/%b/%Y:%H:%M:%S %z", "%Y-%m-%dT%H:%M:%S.%f%z"]),
    st.lists(st.tuples(st.integers(-200_000, 50_000), st.sampled_from([0, 0, 0, 1])), min_size=1),
)
def test_the_extremes_hold_the_earliest_and_the_latest(layout, moments):
    stamps = [
        datetime.fromtimestamp(NOON + shift, timezone(timedelta(hours=zone))).strftime(layout)
        for shift, zone in moments
    ]
    found = extremes([None, *stamps], NOON)
    assert (min(found), max(found)) == (NOON + min(moments)[0], NOON + max(moments)[0])
