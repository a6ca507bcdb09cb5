"""Markdown, shown while it arrives."""

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.markdown import Markdown
from rich.segment import Segment, Segments

from mcphub.terminal import printable

# With HTML on, the <name> in "replace <name>" would vanish.
_PARSER = MarkdownIt(options_update={"html": False}).enable(["table", "strikethrough"])


class MarkdownStream:
    """Finished blocks are printed once. Only the last block is redrawn as it grows."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._open = ""
        self._parse_at = 0
        self._live = Live(self, console=console, transient=True, refresh_per_second=8)
        self._live.start()

    def add(self, text: str) -> None:
        self._open += text
        if "\n" not in text or len(self._open) < self._parse_at:
            return
        lines = self._open.split("\n")
        # An unfinished line may yet turn out to continue the block before it.
        tokens = _PARSER.parse("\n".join(lines[:-1]))
        starts = [token.map[0] for token in tokens if token.level == 0 and token.map]
        if len(starts) > 1:
            self._open = "\n".join(lines[starts[-1] :])
            self._print("\n".join(lines[: starts[-1]]))
        # Parsing a long block again at every line would take quadratic time.
        self._parse_at = len(self._open) * 9 // 8

    def close(self) -> None:
        rest, self._open = self._open, ""
        self._live.stop()
        self._print(rest)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        lines = self._open.split("\n")
        # The first lines say what kind of block it is.
        text = "\n".join(lines[:2] + lines[2:][-console.height :])
        for line in self._lines(text)[-max(console.height - 2, 1) :]:
            yield from line

    def _print(self, text: str) -> None:
        if lines := self._lines(text):
            self._console.print(
                Segments([*(each for line in lines for each in line), Segment("\n")])
            )

    def _lines(self, text: str) -> list[list[Segment]]:
        """Entities and links can spell control characters, so the rendered text is cleaned too."""
        markdown = Markdown(printable(text), hyperlinks=False, code_theme="ansi_dark")
        markdown.parsed = _PARSER.parse(markdown.markup)
        lines = self._console.render_lines(markdown, pad=False, new_lines=True)
        while lines and not "".join(each.text for each in lines[0]).strip():
            del lines[0]
        return [[Segment(printable(each.text), each.style) for each in line] for line in lines]
