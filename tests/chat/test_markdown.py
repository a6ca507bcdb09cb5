import io

import pytest
from rich.console import Console

from mcphub.chat.terminal.markdown import MarkdownStream
from tests.chat.standins.script import pieces

ANSWER = """\
# Title

Replace <name> in **all** files:

1. One

2. Two
   - nested

```python
first = 1

second = 2
```

| a | b |
|---|---|
| 1 | 2 |

Underlined
---
The end."""


def shown(parts):
    console = Console(file=io.StringIO(), width=60)
    stream = MarkdownStream(console)
    for part in parts:
        stream.add(part)
    early = console.file.getvalue()
    stream.close()
    return early, [line.rstrip() for line in console.file.getvalue().split("\n") if line.strip()]


@pytest.mark.parametrize("size", [1, 3, 17])
def test_an_answer_looks_the_same_however_it_arrives(size):
    early, lines = shown(pieces(ANSWER, size))
    assert lines == shown([ANSWER])[1]
    assert "Replace <name> in all files:" in lines
    assert "second = 2" in early
