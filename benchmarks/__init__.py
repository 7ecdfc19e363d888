"""Ours against each installed peer, in one run. See docs/benchmarks.md."""
