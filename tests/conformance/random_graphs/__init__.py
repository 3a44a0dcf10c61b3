"""Seeded random graphs, with an interval for each element that every correct runtime stays in.

A fixed tolerance is unsound on such graphs: cancellation amplifies a rounding, and a comparison or
a quantization turns it into a jump. So bounds.py follows each graph in interval arithmetic.
"""
