"""Seeded random updates of a state, which the compiler carries out in the state's own memory.

They are nested loops and choices that swap, share and change their arrays. `xp` is `numpy` or `jax.numpy`.
"""

import numpy as np
from jax import lax


def _changed(xp, array, at, value):
    return np.where(np.arange(len(array)) == at, value, array) if xp is np else array.at[at].set(value)


def _loop(xp, turns, body, arrays):
    if xp is not np:
        return lax.fori_loop(0, turns, lambda _, arrays: body(arrays), arrays)
    for _ in range(turns):
        arrays = body(arrays)
    return arrays


def _choice(xp, which, branches, arrays):
    return branches[which](arrays) if xp is np else lax.switch(which, branches, arrays)


def _block(xp, seed, outer, count, depth):
    """A function from some arrays to `count` arrays, which may also read the `outer` ones."""

    def block(arrays):
        rng, values = np.random.default_rng(seed), [*outer, *arrays]

        def pick(count):
            return int(rng.integers(count))

        def some():
            return values[-1 - pick(min(len(values), 4) if pick(4) else len(values))]

        for _ in range(pick(4) + (depth == 2)):
            x, y, kind = some(), some(), pick(10 if depth else 6)
            if kind < 6:
                changed = _changed(xp, x, y[0] % len(x), y[-1]) if kind > 3 else x
                values.append([x + 1, x - y, x[::-1], x + y.sum(), changed, changed][kind])
                continue
            carried = [some() for _ in range(1 + pick(3))]
            inner = [_block(xp, pick(2**30), values[:], len(carried), depth - 1) for _ in range(3)]
            if kind < 8:
                values += _loop(xp, x[0] % 3 if pick(3) else 2, inner[0], carried)
            else:
                values += _choice(xp, x[0] % 3, inner, carried)
        return [values[-1 - place] for place in rng.permutation(min(len(values), count + 1))[:count]]

    return block


def random_update(xp, seed):
    """A function of three arrays of integers and one that the runs share, which gives the next three."""
    return lambda arrays, shared: _block(xp, seed, [shared], 3, 2)(arrays)
