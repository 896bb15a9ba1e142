"""The queue benchmarks: their workloads, their measurement, and the judging of regressions."""
