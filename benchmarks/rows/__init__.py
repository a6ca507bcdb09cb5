"""Each module here is a ROW of the command line, with `run(bench: Bench) -> Iterator[Result]`."""
