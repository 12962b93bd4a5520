"""Decisions from ratings at hand, and experiments that gather them."""
