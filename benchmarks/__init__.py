"""Speed benchmarks: `make bench`. The method and the figures are in docs/performance.md."""
