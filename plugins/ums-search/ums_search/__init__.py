"""Finding files by name, content and metadata."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from mcphub import Context, Permission, Tool, ToolError, hookimpl, tool
from mcphub.files import Pattern, Tree
from ums_search.content import ContentSearch
from ums_search.filters import Filters
from ums_search.names import find_names
from ums_search.pages import Page, describe

_LINES_PER_FILE = 10
_LIKE_A_REGEX = r"\||\.[*+]|\\[bdsw.]|^\^|\$$"
_HINTS = {
    "ignored": "ignored by .gitignore or the like",
    "binary": "binary",
    "unreadable": "unreadable",
    "too_deep": "over 500 folders deep",
    "long_line": "only up to a line of over 64 MB",
}


@tool(category="search", needs=[Permission.SEARCH], may_use=[Permission.READ])
def search_files(
    ctx: Context,
    query: Annotated[str, "Part of a name or a glob; text; or a date"] = "",
    by: Literal["name", "content", "date"] = "name",
    path: Annotated[str, "Folder or file"] = ".",
    glob: Annotated[str | None, "Only these files, as in *.{js,ts}"] = None,
    regex: bool = False,
    context: Annotated[int, "Lines around a match", {"minimum": 0, "maximum": 50}] = 0,
    modified_after: Annotated[str | None, "2027-01, 2027-01-02, 7 days ago"] = None,
    modified_before: str | None = None,
    min_size: Annotated[int | str | None, "Bytes, or as in 10MB"] = None,
    max_size: int | str | None = None,
    type: Literal["file", "folder", "link"] | None = None,
    all: Annotated[bool, "Ignored and binary files too"] = False,
    encoding: str | None = None,
    offset: Annotated[int, {"minimum": 0}] = 0,
    limit: Annotated[int | None, {"minimum": 1}] = None,
) -> dict[str, Any]:
    """Find files at any depth by name, content or modification date. Filters combine. Case is
    ignored unless the query has capitals.
    """
    filters = Filters(modified_after, modified_before, min_size, max_size)
    if by == "date":
        filters.add_date(query)
    if by == "content" and type not in (None, "file"):
        raise ToolError(f"A {type} has no content. Search by name, or leave type out.")
    if by != "content" and context:
        raise ToolError('context shows lines of text. Add by="content", or leave it out.')
    with Tree(ctx, path, glob, ignored=all) as tree:
        page = Page(ctx, offset, limit)
        if by == "content":
            pattern = Pattern(query, regex=regex, smart_case=True)
            result = _by_content(
                ContentSearch(tree, pattern, all, encoding), filters, page, context
            )
        else:
            name = query if by == "name" else ""
            kind = type or (None if name else "file")
            result = _by_name(tree, find_names(tree, name, regex), kind, filters, page)
        if skipped := [
            f"{count} {why}" for key, why in _HINTS.items() if (count := tree.skipped[key])
        ]:
            way = " all=true includes ignored and binary ones." * bool(
                tree.skipped["ignored"] or tree.skipped["binary"]
            )
            result["skipped"] = dict(sorted((+tree.skipped).items()))
            result["hint"] = f"Files or folders not searched: {', '.join(skipped)}.{way}"
    if not (result["total"] or regex) and re.search(_LIKE_A_REGEX, query):
        literally = "The query was taken literally. If it is a regex, add regex=true."
        result["hint"] = f"{literally} {result.get('hint', '')}".rstrip()
    return result


def _by_name(
    tree: Tree, found: Iterator[tuple[str, str]], kind: str | None, filters: Filters, page: Page
) -> dict[str, Any]:
    for path, its_kind in found:
        if kind in (None, its_kind) and filters.accept(tree, path):
            page.add(path, None)
    files = page.fit(describe(entry) for path, _ in page.chosen() if (entry := tree.entry(path)))
    return {"files": files, "total": page.total, **page.rest(page.total, "files")}


def _by_content(
    search: ContentSearch, filters: Filters, page: Page, context: int
) -> dict[str, Any]:
    tree, ctx = search.tree, search.tree.ctx
    if tree.only:
        hits = list(search.hits(filters, page.offset, page.size))
        count = sum(hit.count for hit in hits)
        matches = page.fit(match for hit in hits for match in search.matches(hit, context))
        files: list[dict[str, Any]] = (
            [{"path": tree.start.path, "count": count, "matches": matches}] if hits else []
        )
        result = {"files": files, "total": len(files), "total_matches": count}
        return result | page.rest(count, "matching lines")
    lines = 0
    for hit in search.hits(filters, 0, page.room if ctx.whole else _LINES_PER_FILE):
        lines += hit.count
        page.add(hit.path, hit)
    files = page.fit(
        {
            "path": tree.show(path),
            "count": hit.count,
            "matches": page.within_half(search.matches(hit, context)),
        }
        for path, hit in page.chosen()
    )
    result = {"files": files, "total": page.total, "total_matches": lines}
    result |= page.rest(page.total, "files")
    if any(len(each["matches"]) < each["count"] for each in files):
        ctx.left_out("Some files have more matching lines than shown: give one as path for all.")
    return result


@hookimpl
def mcphub_tools() -> list[Tool]:
    return [search_files]
