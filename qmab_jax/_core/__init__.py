"""Scales, the policy protocol, and pytree and argument helpers."""
