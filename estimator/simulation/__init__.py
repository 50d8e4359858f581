"""Simulated campaigns with known click rates, for the demo and the benchmarks."""
