"""Clients with `"discovery": "search"`: find_tools and call_tool."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcphub.hub.ranking import rank, words_of
from tests.servers.standins import definition, stdio_entry

PLUGINS = ("ums-calc", "ums-readfile", "ums-writefile", "ums-listdir", "ums-createdir")
PLUGINS += ("ums-search", "ums-organize", "ums-compress", "ums-replace")
SEARCHING = {"discovery": "search"}


@pytest.fixture(scope="module")
def hub(module_site):
    site = module_site
    many = [definition(f"getRecord{n}", f"Get a record from table {n}.") for n in range(1000)]
    many += [definition("createPullRequest", "Propose a merge."), definition("tq", "查询天气预报")]
    site.configure(
        mcpServers={"big": stdio_entry(site.folder / "tools.json", *many)},
        tools={"replace_text": "off", "move_file": "ask", "call_*": "ask"},
        clients={
            "all": SEARCHING,
            "narrow": SEARCHING | {"tools": ["ums-calc"]},
            "slow": SEARCHING | {"callsPerMinute": 2},
        },
    )
    names = ("all", "narrow", "slow")
    tokens = {name: site.run("token", name).stdout.strip() for name in names}
    running = site.serve(*PLUGINS, "big")
    running.call("big_tq")
    running.tokens = tokens
    return running


def found(hub, query, client="all", **more):
    result = hub.call("find_tools", hub.tokens[client], query=query, **more)
    return [tool["name"] for tool in result["tools"]]


def test_only_a_searching_client_is_shown_the_two_tools(hub):
    assert hub.tools(hub.tokens["all"]) == ["find_tools", "call_tool"]
    assert len(listed := hub.tools()) > 1000
    assert not {"find_tools", "call_tool"} & set(listed)


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("read a file", "ums-readfile"),
        ("make a new directory", "ums-createdir"),
        ("list the files in a folder", "ums-listdir"),
        ("zip these files", "compress_files"),
        ("rename", "move_file"),
        ("math", "ums-calc"),
        ("Editing files", "edit_file"),
        ("create pull requests", "big_createPullRequest"),
        ("record table 731", "big_getRecord731"),
        ("big_getRecord7", "big_getRecord7"),
        ("天气", "big_tq"),
    ],
)
def test_the_best_match_comes_first(hub, query, best):
    assert found(hub, query)[0] == best


def test_a_result_is_bounded_and_says_how_many_match(hub):
    result = hub.call("find_tools", hub.tokens["all"], query="table", limit=3)
    assert (len(result["tools"]), result["total"]) == (3, 1000)
    nothing = hub.call("find_tools", hub.tokens["all"], query="zzzz")
    assert nothing["tools"] == [] and 100 < len(nothing["names"]) <= 200


async def test_the_official_client_finds_calls_and_undoes(hub):
    async with hub.client(token=hub.tokens["all"]) as client:
        result = await client.call_tool("find_tools", {"query": "write a file", "limit": 1})
        (tool,) = result.structured_content["tools"]
        assert "data" in tool["inputSchema"]["properties"]
        arguments = json.dumps({"path": "a.txt", "data": "x"})
        await client.call_tool("call_tool", {"name": tool["name"], "arguments": arguments})
        assert (hub.site.root / "a.txt").read_text() == "x"
        await client.call_tool("call_tool", {"name": "undo"})
        assert not (hub.site.root / "a.txt").exists()
        relayed = await client.call_tool("call_tool", {"name": "big_tq", "arguments": {"a": 1}})
        assert relayed.structured_content["arguments"] == {"a": 1}


def test_a_client_finds_and_calls_only_what_it_may_use(hub):
    token = hub.tokens["narrow"]
    assert hub.call("find_tools", token, query="table")["names"] == ["ums-calc"]
    sum_ = {"expression": "1 + 1"}
    assert hub.call("call_tool", token, name="ums-calc", arguments=sum_) == {"result": 2}
    assert "may not use" in hub.error("call_tool", token, name="ums-listdir")


def test_switches_approvals_and_validation_hold(hub):
    (hub.site.root / "b.txt").write_text("b")
    assert "replace_text" not in found(hub, "replace_text")
    for name, arguments, message in [
        ("replace_text", {"search": "b", "replace": "c"}, "is off"),
        ("move_file", {"source": "b.txt", "destination": "c.txt"}, "move_file needs a person's"),
        ("ums-readfile", {"paht": "b.txt"}, "Did you mean 'path'"),
        ("ums-nothing", {}, "Search with find_tools"),
        ("call_tool", {"name": "ums-calc"}, "cannot call itself"),
    ]:
        assert message in hub.error("call_tool", hub.tokens["all"], name=name, arguments=arguments)
    assert (hub.site.root / "b.txt").read_text() == "b"


def test_a_call_counts_once_against_the_rate_limit(hub):
    results = [hub.result("call_tool", hub.tokens["slow"], name="ums-listdir") for _ in range(3)]
    assert [bool(result.get("isError")) for result in results] == [False, False, True]


@given(st.text(), st.lists(st.tuples(st.text(), st.text()), max_size=4))
def test_any_query_ranks_each_tool_at_most_once(query, tools):
    order = rank(query, [words_of(definition(*tool), "source") for tool in tools])
    assert len(set(order)) == len(order) and set(order) <= set(range(len(tools)))


def test_an_operation_cannot_reach_a_tool_through_call_tool(hub):
    write = {"name": "ums-writefile", "arguments": {"path": "preview.txt", "data": "x"}}
    steps = [{"tool": "call_tool", "args": write}]
    result = hub.result("run_operation", steps=steps, dry_run=True)
    assert not (hub.site.root / "preview.txt").exists()
    assert "call_tool cannot be a step" in result["content"][0]["text"]
