"""Numba keeps a random state of its own, which only compiled code can seed."""

import numpy as np
from numba import njit


@njit
def seed_numba(seed: int) -> None:
    np.random.seed(seed)
