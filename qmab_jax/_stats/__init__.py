"""Reward stores, ranks and confidence bounds."""
