"""Fetch JSON from the one API that the settings name."""

from typing import Annotated, Any

from mcphub import Context, Permission, Tool, hookimpl, tool


@tool(
    category="network",
    needs=[Permission.NETWORK],
    may_use=[Permission.WRITE, Permission.CREATE_DIRS],
)
async def fetch_external_data(
    ctx: Context,
    endpoint: Annotated[str, "Path and query below the base URL, such as posts?userId=1"],
    save_to: Annotated[str, "Write the JSON to this file instead of returning it"] = "",
) -> dict[str, Any]:
    """GET JSON from the API whose base URL the user has configured."""
    from ums_fetch.api import Api
    from ums_fetch.documents import count, excerpt

    api = Api(ctx.settings)
    url = api.resolve(endpoint)
    if not save_to:
        _, data = await api.get(url)
        return excerpt(ctx, data)
    with ctx.changes.open(save_to) as (file, path):  # A bad path is refused before the request.
        text, data = await api.get(url)
        return {"path": path, "count": count(data), "bytes": file.write(text.encode())}


@hookimpl
def mcphub_tools() -> list[Tool]:
    return [fetch_external_data]
