"""Deleting files and folders. The hub keeps them, so that this can be undone."""

from mcphub import Context, Permission, Tool, ToolError, hookimpl, tool


@tool(category="files", needs=[Permission.DELETE])
def delete_file(ctx: Context, path: str, recursive: bool = False) -> dict[str, object]:
    """Delete a file or link, or with recursive a folder and all in it. Undoable."""
    deleted = ctx.changes.delete(path)
    if not recursive and ctx.files.stat(path, follow=False).is_dir:
        raise ToolError(f"{path} is a folder. Set recursive to delete it with all that it holds.")
    return {"deleted": deleted}


@hookimpl
def mcphub_tools() -> list[Tool]:
    return [delete_file]
