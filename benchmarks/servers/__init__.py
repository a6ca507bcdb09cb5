"""The peers, as programs. They run in the environments that `benchmarks.peers` installs."""
