"""Any function of one run, applied to many by a back end."""

import jax
import numpy as np

from qmab_jax._engine.backends.base import Task
from qmab_jax._engine.backends.native import Native


def _apply(function, run, shared, request):
    return run[0], function(*run[0], *shared)


def compiled_map(function, *by_run, shared=(), backend=None):
    """Like `vmap(function)` over the leading axes of `by_run`, with `shared` passed to every run."""
    backend, one = backend or Native(8), jax.tree.map(lambda leaf: leaf[0], by_run)
    example = jax.eval_shape(lambda one, shared: (one, function(*one, *shared)), one, shared)
    runs = backend.runs(example, len(jax.tree.leaves(by_run)[0]))
    runs.write(lambda run: run[0], jax.tree.map(np.asarray, by_run))
    runs.program(Task.of(_apply, function, example, shared, 1), shared)(np.zeros(1, np.int32))
    return runs.read(lambda run: run[1])
