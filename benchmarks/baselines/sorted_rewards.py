"""What the loops on Gaussian arms share: each arm's rewards in order, and fingers into them.

Arm k's rewards fill `rewards[k]` from `first[k]` on. They start in the middle of the row, so that a new one
moves only those on its shorter side.
"""

import ctypes

import numpy as np
from numba import njit

_move = ctypes.memmove
FAR = 1e30  # Stands for infinity, which fast mathematics may not meet.


@njit(inline="always")
def no_rewards(arms: int, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`rewards`, `first` and `pulls`, with room for `most` rewards an arm."""
    return np.empty((arms, 2 * most + 1), np.float32), np.full(arms, most), np.zeros(arms, np.int64)


@njit(inline="always")
def insert(rewards: np.ndarray, first: np.ndarray, pulls: np.ndarray, k: int, drawn: float) -> None:
    reward, start, n = np.float32(drawn), first[k], pulls[k]
    place, left = start, n
    while left > 1:  # A search with no branch to mispredict.
        half = left >> 1
        place += half * (rewards[k, np.uint64(place + half - 1)] < reward)
        left -= half
    place += n > 0 and rewards[k, place] < reward
    row = np.intp(rewards.ctypes.data) + k * rewards.strides[0]
    if 2 * (place - start) < n:
        _move(row + 4 * start - 4, row + 4 * start, 4 * (place - start))
        first[k], place = start - 1, place - 1
    else:
        _move(row + 4 * place + 4, row + 4 * place, 4 * (start + n - place))
    rewards[k, place], pulls[k] = reward, n + 1


@njit(inline="always")
def ranked(rewards: np.ndarray, k: int, start: int, n: int, rank: int) -> float:
    """The rank-th lowest of arm k's n rewards, or an end of the scale."""
    return -FAR if rank < 1 else FAR if rank > n else rewards[k, np.uint64(start + rank - 1)]


@njit(inline="always")
def count_below(rewards: np.ndarray, k: int, start: int, n: int, x: float, finger: int) -> int:
    """How many of arm k's n rewards lie below x, by a walk from the last such count."""
    while finger < n and rewards[k, np.uint64(start + finger)] < x:
        finger += 1
    while finger > 0 and rewards[k, np.uint64(start + finger - 1)] >= x:
        finger -= 1
    return finger


@njit(inline="always")
def count_at_most(rewards: np.ndarray, k: int, start: int, n: int, x: float, below: int) -> int:
    while below < n and rewards[k, np.uint64(start + below)] <= x:
        below += 1
    return below
