"""Which back end plays a task."""

import os
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import jax

from ..._base import checks
from ..._base.jax_settings import current_settings
from ..compiler.expansions import NoRule
from .base import Backend, Task
from .native import Native, vector_width
from .xla import Xla

_LARGEST_TILE_BYTES = 2**21
_XLA_WIDTH = 32


def host_device() -> Any:
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        raise ValueError("this needs JAX's CPU back end: add cpu to JAX_PLATFORMS, as in cuda,cpu") from None


def choose_backend(
    name: str,
    device: Any,
    runs: int,
    state_bytes: int,
    grows: bool,
    tasks: Callable[[Backend], Iterable[Task]],
) -> Backend:
    """The fastest back end that takes the tasks of the policy called `name`, with the tasks compiled."""
    wish = checks.one_of("QMAB_BACKEND", os.environ.get("QMAB_BACKEND") or "auto", ["auto", "native", "xla"])
    debugging = any(dict(current_settings())[name] for name in ("disable_jit", "debug_nans", "debug_infs"))
    if device.platform == "cpu" and wish != "xla" and not debugging:
        try:
            # Runs that chase pointers, or whose tile would leave the cache, are faster one at a time.
            alone = runs == 1 or grows or state_bytes * vector_width() > _LARGEST_TILE_BYTES
            native = Native(1 if alone else vector_width())
            for task in tasks(native):
                native.compile(task)
            return native
        except NoRule as reason:
            message = f"{name} runs through XLA, which is slower: the compiler has no rule for {reason}"
            if wish == "native":
                raise ValueError(
                    message.replace("runs through XLA, which is slower", "cannot run natively")
                ) from None
            warnings.warn(message, stacklevel=1)
    return Xla(device, 1 if runs == 1 or state_bytes > _LARGEST_TILE_BYTES else _XLA_WIDTH)
