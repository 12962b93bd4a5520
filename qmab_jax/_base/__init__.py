"""Scales, random numbers, and pytree, array and argument helpers."""
