"""The commands behind every figure in docs/benchmarks.md."""
