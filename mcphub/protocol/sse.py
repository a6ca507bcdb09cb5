"""Reading server-sent events."""

from collections.abc import Iterator


class EventParser:
    """`last_id` and `retry`, in seconds, are what a client needs to resume a stream."""

    def __init__(self) -> None:
        self.last_id = ""
        self.retry = 1.0
        self.restart()

    def restart(self) -> None:
        """Drop what a broken stream left unfinished."""
        self.size = 0
        """How many bytes are held."""
        self._line = bytearray()
        self._after_return = False
        self._kind, self._id = b"", self.last_id
        self._data: list[bytes] = []

    def feed(self, block: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The type and data of each event that this block completes."""
        if self._after_return and block.startswith(b"\n"):
            block, self._after_return = block[1:], False
        for part in block.splitlines(keepends=True):
            self._line += part
            self.size += len(part)
            self._after_return = part.endswith(b"\r")
            if not part.endswith((b"\n", b"\r")):
                continue
            line = bytes(self._line).rstrip(b"\r\n").removeprefix(b"\xef\xbb\xbf")
            self._line.clear()
            if line:
                field, _, value = line.partition(b":")
                self._take(field, value.removeprefix(b" "))
                continue
            kind, data = self._kind or b"message", b"\n".join(self._data)
            self._kind, self._data, self.size, self.last_id = b"", [], 0, self._id
            if data:
                yield kind, data

    def _take(self, field: bytes, value: bytes) -> None:
        if field == b"data":
            self._data.append(value)
        elif field == b"event":
            self._kind = value
        elif field == b"id":
            self._id = value.decode(errors="replace")
        elif field == b"retry" and value.isdigit() and len(value) < 10:
            self.retry = int(value) / 1000
