"""Bandits for rewards that can be ranked but not averaged."""
