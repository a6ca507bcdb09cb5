"""Calls that collide on a file all succeed in the end."""

import threading
from concurrent.futures import ThreadPoolExecutor

SLOW = '''
from mcphub import Context, Permission, hookimpl, tool

@tool(needs=[Permission.READ, Permission.WRITE])
def ponder(ctx: Context, path: str) -> None:
    """Add a line, after some thought."""
    old = ctx.files.read_bytes(path)
    ctx.wait(0.1)
    ctx.changes.write(path, old + b"slow\\n")

@hookimpl
def mcphub_tools():
    return [ponder]
'''


def test_a_slow_call_is_not_overtaken_for_ever_by_another_hubs(site):
    site.install("slow", SLOW)
    slow, quick = site.serve("slow"), site.serve("ums-writefile")
    file, done = site.root / "lines", threading.Event()
    file.touch()

    def keep_appending():
        count = 0
        while not done.is_set():
            quick.call("ums-writefile", path="lines", data="quick\n", append=True)
            count += 1
        return count

    with ThreadPoolExecutor() as pool:
        appended = pool.submit(keep_appending)
        try:
            slow.call("ponder", path="lines")
        finally:
            done.set()
    assert sorted(file.read_text().split()) == ["quick"] * appended.result() + ["slow"]
