"""What the Python tests and the benchmarks share."""
