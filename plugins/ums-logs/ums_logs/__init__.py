"""Count and group the lines of logs."""

from typing import Annotated, Any

from mcphub import Context, Permission, Tool, hookimpl, tool


@tool(category="files", needs=[Permission.READ], may_use=[Permission.SEARCH])
def analyze_logs(
    ctx: Context,
    path: Annotated[str, "File, folder or glob"],
    pattern: Annotated[str, "Regex; ignores case unless it has capitals"] = "",
    status: Annotated[int | str, "404, 5xx or 401,403"] = "",
    level: Annotated[str, "error, or warning+ for that and worse"] = "",
    since: Annotated[str, "2027-01-02 14:30, 2 hours ago"] = "",
    until: str = "",
    group_by: Annotated[
        str, "A field (status, level, ip, path, message, a JSON key), named capture, hour or day"
    ] = "",
    limit: Annotated[int | None, "Groups to show", {"minimum": 1}] = None,
    offset: Annotated[int, {"minimum": 0}] = 0,
    samples: Annotated[int, {"minimum": 0, "maximum": 1000}] = 5,
    encoding: str | None = None,
) -> dict[str, Any]:
    """Count, filter and group log lines: access logs, syslog, JSON lines or text, gzipped too."""
    from ums_logs.analysis import Analysis
    from ums_logs.query import Query
    from ums_logs.report import report

    query = Query(pattern, str(status), level, since, until, group_by)
    with Analysis(ctx, query, samples) as analysis:
        analysis.read(path, encoding)
        return report(ctx, analysis, limit, offset)


@hookimpl
def mcphub_tools() -> list[Tool]:
    return [analyze_logs]
