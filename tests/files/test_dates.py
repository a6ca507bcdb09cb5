from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcphub import ToolError
from mcphub.files import parse_date

NOW = datetime(2027, 3, 31, 15, 30)  # A Wednesday.


@pytest.mark.parametrize(
    ("texts", "start", "end"),
    [
        (["2027", "this year"], "2027-01-01", "2028-01-01"),
        (["2027-01", "Jan 2027", "01/2027", "2027/1"], "2027-01-01", "2027-02-01"),
        (
            ["2027-01-02", " 2027.1.2 ", "20270102", "2nd of January 2027", "Sat, Jan 2, 2027"],
            "2027-01-02",
            "2027-01-03",
        ),
        (["13/02/2027", "02/13/2027", "13.2.2027"], "2027-02-13", "2027-02-14"),
        (["2027-01-02 14:30", "2 Jan 2027 at 2:30 PM"], "2027-01-02T14:30", "2027-01-02T14:31"),
        (
            ["2027-01-02T09:00:05Z", "2027-01-02 10:00:05+01:00", "02/Jan/2027:04:00:05 -0500"],
            "2027-01-02T09:00:05Z",
            "2027-01-02T09:00:06Z",
        ),
        (["yesterday", "Tuesday", "last tuesday"], "2027-03-30", "2027-03-31"),
        (["yesterday 12am"], "2027-03-30", "2027-03-30T01:00"),
        (["last week"], "2027-03-22", "2027-03-29"),
        (["last month"], "2027-02-01", "2027-03-01"),
        (["7 days ago", "a week ago", "7d", "last 7 days"], "2027-03-24T15:30", "2027-03-24T15:30"),
        (["1 month ago"], "2027-02-28T15:30", "2027-02-28T15:30"),
        (["2h", "120 minutes ago", "7200s"], "2027-03-31T13:30", "2027-03-31T13:30"),
    ],
)
def test_a_date_names_a_period(texts, start, end):
    expected = tuple(datetime.fromisoformat(each).timestamp() for each in (start, end))
    assert {text: parse_date(text, NOW) for text in texts} == dict.fromkeys(texts, expected)


@pytest.mark.parametrize("text", ["01/02/2027", "1.2.2027", "01/02/03", "Jan 2", "5m"])
def test_an_ambiguous_date_says_so(text):
    with pytest.raises(ToolError, match="ambiguous"):
        parse_date(text, NOW)


@pytest.mark.parametrize(
    "text", ["", "soon", "2027-13", "2027-02-30", "2027-01 10:00", "99999999999 days ago", "13pm"]
)
def test_what_is_no_date_gets_examples(text):
    with pytest.raises(ToolError, match="Write it like 2027-01"):
        parse_date(text, NOW)


@settings(derandomize=True, max_examples=100)
@given(st.datetimes(datetime(1971, 1, 1), datetime(2200, 1, 1), timezones=st.just(UTC)))
def test_iso_dates_are_read_exactly(moment):
    assert parse_date(moment.isoformat()).start == moment.timestamp()


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.sampled_from([*"0123 -/:.t+²", "2027", "jan", "ago", "day", "last", "pm", "z"])))
def test_any_text_is_a_period_or_a_clear_error(parts):
    try:
        start, end = parse_date("".join(parts), NOW)
    except ToolError as error:
        assert "Write" in str(error)
    else:
        assert start <= end
