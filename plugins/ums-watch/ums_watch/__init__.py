"""Report what was created, changed or deleted since a cursor."""

import time
from collections.abc import Mapping
from typing import Annotated, Any

from mcphub import Context, Permission, Tool, hookimpl, tool
from mcphub.files import Glob
from ums_watch.cursors import Cursor, page
from ums_watch.watchers import Watchers

_WAITING_SHARE = 0.9  # Of the call's time. The rest is for the answer.


@hookimpl
def mcphub_tools(settings: Mapping[str, Any]) -> list[Tool]:
    watchers = Watchers(settings)

    @tool(category="files", needs=[Permission.SEARCH])
    def watch_files(
        ctx: Context,
        path: str = "",
        glob: str = "",
        cursor: Annotated[str, "From the last call; omit to start watching"] = "",
        wait_seconds: Annotated[float, "Wait this long for an event", {"minimum": 0}] = 0,
    ) -> dict[str, Any]:
        """List what was created, changed or deleted in a folder or file since a cursor."""
        now = time.monotonic()
        until = now + min(wait_seconds, (ctx.deadline - now) * _WAITING_SHARE)
        wanted = Glob(glob or "*")
        given = Cursor.parse(cursor) if cursor else None
        with watchers.use(ctx, path, given) as watcher:
            if not given:
                given = watcher.end
            events, end, lost = watcher.since(given, wanted)
            while not events and not lost and time.monotonic() < until:
                watcher.wait(ctx, end, until)
                events, end, lost = watcher.since(end, wanted)
        result = page(ctx, events, end)
        if unreadable := ctx.files.unreadable:
            ctx.left_out(f"Folders that cannot be read are not watched, such as {unreadable[0]}.")
        if not watcher.is_notified:
            result["hint"] = (
                "The system refused notifications for this path, "
                "so files that come and go between calls are not listed."
            )
        if lost:
            result |= {"lost": True, "reason": f"{lost} List the files to catch up."}
        return result

    return [watch_files]
