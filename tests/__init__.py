"""Tests of qmab_jax."""
