"""Run the rows and print their table. A miss is a result; only a row that fails is an error."""

import argparse
import importlib
import pkgutil
import sys
import tempfile
import traceback
from pathlib import Path

from benchmarks import rows
from benchmarks.bench import Bench
from benchmarks.results import Result, hardware, table


def main() -> int:
    known = [module.name for module in pkgutil.iter_modules(rows.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(known)}")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each side (default 5)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the inputs' sizes")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in known]:
        parser.error(f"there is no row {unknown[0]}; choose from {', '.join(known)}")
    if options.rounds < 1 or options.scale <= 0:
        parser.error("--rounds and --scale must be positive")

    results: list[Result] = []
    failed = []
    for name in options.rows or known:
        print(f"Measuring {name}", file=sys.stderr)
        try:
            with Bench(options.rounds, options.scale) as bench:
                for result in importlib.import_module(f"{rows.__name__}.{name}").run(bench):
                    results.append(result)
        except Exception:
            traceback.print_exc()
            failed.append(name)
    print(table(results), hardware(Path(tempfile.gettempdir())), sep="\n\n")
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
