"""Shows a conversation. The answer goes to stdout and all else to stderr, for scripts' sake."""

import sys

from rich.console import Console
from rich.status import Status
from rich.text import Text as Styled

from mcphub.chat.events import Done, Error, Event, Notice, Text
from mcphub.chat.messages import Call, Result
from mcphub.chat.terminal.markdown import MarkdownStream
from mcphub.codec import encode
from mcphub.terminal import printable

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


class Screen:
    def __init__(self) -> None:
        self._out = Console(highlight=False)
        self._aside = Console(stderr=True, highlight=False)
        self._markdown: MarkdownStream | None = None
        self._status: Status | None = None
        self._line_open = False

    def show(self, event: Event) -> None:
        match event:
            case Text(text):
                self._answer(text)
            case Call(_, name, arguments):
                self.line(f"→ {name} {encode(arguments).decode()}", "cyan")
                self.wait(name)
            case Result():
                if event.is_error:
                    self.line(f"failed: {event.text}", "yellow", "  ")
                elif event.change:
                    self.line(f"change {event.change}", "dim", "  ")
                self.wait()
            case Notice(text):
                self.say(text, "yellow")
                self.wait()
            case Error(text):
                self.say(f"Error: {text}", "red")
            case Done():
                self.settle()

    def say(self, text: str, style: str = "") -> None:
        self.settle()
        self._aside.print(Styled(printable(text), style), soft_wrap=True)

    def line(self, text: str, style: str = "", indent: str = "") -> None:
        """As much of the text as fits in one line."""
        self.settle()
        width = self._aside.width if self._aside.is_terminal else 200
        line = Styled(indent + printable(" ".join(text[:1000].split())), style)
        line.truncate(width, overflow="ellipsis")
        self._aside.print(line, soft_wrap=True)

    def diff(self, diff: str) -> None:
        self.settle()
        lines = printable(diff).rstrip("\n").split("\n")
        styled = (Styled(line, _DIFF_STYLES.get(line[:1], "")) for line in lines)
        self._aside.print(Styled("\n").join(styled), soft_wrap=True)

    def wait(self, doing: str = "") -> None:
        """Show a spinner until there is something else to show."""
        if self._status:
            self._status.update(Styled(printable(doing), "dim"))
            return
        self.settle()
        if self._aside.is_terminal:
            self._status = self._aside.status(Styled(printable(doing), "dim"))
            self._status.start()

    def progress(self, done: float, total: float | None, message: str | None) -> None:
        count = f"{done / total:.0%}" if total else f"{done:,.0f}"
        self.wait(" ".join([count, *(message or "")[:200].split()]))

    def settle(self) -> None:
        """Finish whatever is still moving."""
        if self._status:
            self._status.stop()
        if self._markdown:
            self._markdown.close()
        if self._line_open:
            self._write("\n")
        self._status, self._markdown, self._line_open = None, None, False

    def _answer(self, text: str) -> None:
        if self._status:
            self.settle()
        if self._out.is_terminal:
            self._markdown = self._markdown or MarkdownStream(self._out)
            self._markdown.add(text)
        else:
            self._write(printable(text.replace("\r", "")))
            self._line_open = not text.endswith("\n")

    def _write(self, text: str) -> None:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
