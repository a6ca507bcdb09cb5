"""`python -m mcphub` is the `mcphub` command."""

from mcphub.cli import main

main(prog_name="mcphub")
