"""Generated inputs, the same on every run, each with the facts that a right answer must show."""

import random
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

NEEDLE = "legacy_endpoint"
_WORDS = (
    "account buffer cache client config entry handler index item message option parse queue "
    "reader record request result return route schema session stream table token value writer"
)
_AGENTS = (
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:142.0) Gecko/20100101 Firefox/142.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
    "curl/8.14.1",
)
_STATUSES = {200: 80, 304: 7, 404: 5, 301: 4, 403: 2, 500: 2}


class Tree(NamedTuple):
    files: list[Path]
    with_needle: list[Path]


def source_tree(folder: Path, scale: float = 1) -> Tree:
    """20,000 text files of about 3 KB, 50 to a folder. Every twentieth holds `NEEDLE` once."""
    chance, words = random.Random(1), _WORDS.split()
    lines = [" ".join(chance.choices(words, k=chance.randint(3, 12))) + "\n" for _ in range(5000)]
    tree = Tree([], [])
    for number in range(int(20_000 * scale)):
        name = f"{chance.choice(words)}_{number}.{chance.choice(['py', 'js', 'md', 'txt'])}"
        path = folder / f"package{number // 1000}" / f"module{number // 50}" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = chance.choices(lines, k=chance.randint(10, 100))
        if number % 20 == 0:
            text.insert(chance.randrange(len(text)), f"call {NEEDLE} here\n")
            tree.with_needle.append(path)
        path.write_text("".join(text))
        tree.files.append(path)
    return tree


def access_log(path: Path, scale: float = 1) -> Counter[str]:
    """190 MB in the combined format, where 404 is also a size and part of URLs.

    Returns how often each path was answered with the status 404.
    """
    chance, words = random.Random(2), _WORDS.split()
    pages = [f"/{chance.choice(words)}/{chance.choice(words)}/{number}" for number in range(5000)]
    clients = [f"10.{n % 7}.{n // 250}.{n % 250 + 1}" for n in range(20_000)]
    missing: Counter[str] = Counter()
    second, size = 1_798_000_000, 0
    with path.open("w") as file:
        while size < 190e6 * scale:
            second += 1
            when = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(second))
            for status in chance.choices(list(_STATUSES), list(_STATUSES.values()), k=10):
                page = pages[int(len(pages) * chance.random() ** 3)]
                missing[page] += status == 404
                size += file.write(
                    f'{chance.choice(clients)} - - [{when}] "GET {page} HTTP/1.1" {status} '
                    f'{chance.randrange(9000)} "https://example.com/" "{chance.choice(_AGENTS)}"\n'
                )
    return +missing
