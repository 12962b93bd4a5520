"""Compiles the engine's programs once each, with the options that make them fast on a CPU."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from .plan import signature

_CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    # Spares a NaN test in every minimum.
    "xla_cpu_enable_fast_min_max": True,
    # Host threads run tiles side by side, and XLA's own threading only gets in their way.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}
# Before jax 0.11, XLA drops the barriers of `hold` ahead of fusion, and cannot inline a loop that keeps one.
_KEEP_BARRIERS = ",cse_barrier_expander,small-while-loop-hoisting"

_lock = threading.Lock()


def _accepted(options: dict[str, Any]) -> bool:
    def probe(x: jax.Array) -> jax.Array:
        return lax.while_loop(lambda y: y < 9, lambda y: lax.optimization_barrier(y * y) + 1, x)

    try:
        scalar = jax.ShapeDtypeStruct((), jnp.int32, sharding=_on(jax.local_devices(backend="cpu")[0]))
        jax.jit(probe).lower(scalar).compile(options)
    except (jax.errors.JaxRuntimeError, ValueError):
        return False
    return True


@functools.cache
def compiler_options(platform: str) -> dict[str, Any]:
    """The options that this XLA accepts. One that it refuses costs speed alone."""
    if platform != "cpu":
        return {}
    options = dict(_CPU_OPTIONS)
    if jax.__version_info__ < (0, 11):
        options["xla_disable_hlo_passes"] += _KEEP_BARRIERS
    return (
        options
        if _accepted(options)
        else {name: value for name, value in options.items() if _accepted({name: value})}
    )


def _on(device: Any) -> jax.sharding.Sharding:
    return jax.sharding.SingleDeviceSharding(device)


@functools.lru_cache(maxsize=256)
def _compile(
    function: Callable[..., Any], fixed: tuple[Any, ...], reuse: bool, device: Any, *shapes: Any
) -> Any:
    structure, leaves = shapes
    placed = [jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=_on(device)) for leaf in leaves]
    jitted = jax.jit(functools.partial(function, *fixed), donate_argnums=(0,) if reuse else ())
    return jitted.lower(*jax.tree.unflatten(structure, placed)).compile(compiler_options(device.platform))


def compiled(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    device: Any,
    fixed: tuple[Any, ...] = (),
    reuse: bool = False,
) -> Callable[..., Any]:
    """`function(*fixed, ...)` for arguments like these. With `reuse` it takes over the first one's memory."""
    with _lock:  # Threads that need the same program wait for one compilation.
        return _compile(function, fixed, reuse, device, *signature(arguments))
