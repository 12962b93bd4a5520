"""Compiles the engine's programs once each, and on a CPU as single kernels.

XLA's CPU runtime spends about 100 ns on each operation that it dispatches, which is longer than most of ours
take on a tile that fits the fastest cache. A call marked as "small" is instead compiled whole, loops and all.
"""

import contextlib
import functools
import re
import threading
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata

from .._base.lanes import for_one_kernel
from .plan import signature

_CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    # Level 3 takes three times as long over one large kernel, which runs no faster.
    "xla_backend_optimization_level": 2,
    # Spares a NaN test in every minimum.
    "xla_cpu_enable_fast_min_max": True,
    # Host threads run tiles side by side, and XLA's own threading only gets in their way.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}
# A single kernel cannot call on the runtime. A user's policy that may need to is compiled in the usual way.
_NEEDS_RUNTIME = re.compile(
    r"\b(?:stablehlo|chlo|mhlo)\.(?:scatter|sort|top_k|custom_call|dot|convolution|fft|cholesky|triangular_solve"
    r"|rng|select_and_scatter|composite|all_|send|recv|infeed|outfeed)"
)
# The mark is no stable interface. From jax 0.12 XLA also finds such loops by itself.
_MARKS_UNTESTED_FROM = (0, 13)
_REFUSALS = (jax.errors.JaxRuntimeError, ValueError)

_lock = threading.Lock()


def _on(device: Any) -> jax.sharding.Sharding:
    return jax.sharding.make_single_device_sharding(device)


def _accepted(options: dict[str, Any]) -> bool:
    scalar = jax.ShapeDtypeStruct((), jnp.int32, sharding=_on(jax.local_devices(backend="cpu")[0]))
    try:
        jax.jit(lax.neg).lower(scalar).compile(options)
    except _REFUSALS:
        return False
    return True


@functools.cache
def compiler_options(platform: str) -> dict[str, Any]:
    """The options that this XLA accepts. One that it refuses costs speed alone."""
    if platform != "cpu":
        return {}
    if _accepted(_CPU_OPTIONS):
        return dict(_CPU_OPTIONS)
    return {name: value for name, value in _CPU_OPTIONS.items() if _accepted({name: value})}


def _first_of(arguments: Any) -> Any:
    return lax.optimization_barrier((jnp.int32(0), arguments))[0]


def _as_one_kernel(function: Callable[..., Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """`function` traced for a single kernel, and the same in a call that is marked to become one."""

    @jax.jit
    def kernel(*arguments: Any) -> tuple[Any, Any]:
        # XLA aborts on a kernel with an unused argument, so a call that it cannot see through takes them all.
        mark = set_xla_metadata(jax.jit(_first_of)(arguments), inlineable="false")
        with for_one_kernel():
            return function(*arguments), mark

    def marked(*arguments: Any) -> Any:
        result, mark = kernel(*arguments)
        mark = set_xla_metadata(mark, xla_cpu_small_call="true", inlineable="false")
        return lax.optimization_barrier((result, mark))[0]

    return lambda *arguments: kernel(*arguments)[0], marked


@functools.lru_cache(maxsize=256)
def _compile(
    function: Callable[..., Any], fixed: tuple[Any, ...], reuse: bool, device: Any, *shapes: Any
) -> Any:
    structure, leaves = shapes
    placed = [jax.ShapeDtypeStruct(*leaf, sharding=_on(device)) for leaf in leaves]
    program: Callable[..., Any] = functools.partial(function, *fixed)
    options = compiler_options(device.platform)

    def lowered(function: Callable[..., Any]) -> Any:
        return jax.jit(function, donate_argnums=(0,) if reuse else ()).lower(
            *jax.tree.unflatten(structure, placed)
        )

    if device.platform == "cpu" and jax.__version_info__ < _MARKS_UNTESTED_FROM:
        program, marked = _as_one_kernel(program)
        whole = lowered(marked)
        if all(leaf.size for leaf in placed) and not _NEEDS_RUNTIME.search(whole.as_text()):
            with contextlib.suppress(*_REFUSALS):
                return whole.compile(options)
    return lowered(program).compile(options)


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
