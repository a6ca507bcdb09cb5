"""Making folders."""

from mcphub import Context, Permission, Tool, hookimpl, tool


@tool(
    name="ums-createdir",
    category="files",
    needs=[Permission.CREATE_DIRS],
    annotations={"idempotentHint": True},
)
def create_folder(ctx: Context, path: str) -> dict[str, object]:
    """Create a folder and any missing parents."""
    return {"path": ctx.changes.mkdir(path), "created": ctx.files.find(path) is None}


@hookimpl
def mcphub_tools() -> list[Tool]:
    return [create_folder]
