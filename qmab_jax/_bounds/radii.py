"""Confidence bounds in closed form, and by inverting the Bernoulli divergence."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from .._base.elementary import exp, expm1, log, log1p
from .._base.lanes import hold

_TINY = np.float32(1e-30)


def radius_offset(delta: float, arms: int) -> float:
    """The constant of c_m(δ/K), taken on the host, where a tiny δ does not underflow."""
    return math.log(math.pi**2 * arms / 3) - math.log(delta)


def anytime_radius(pulls: Array, offset: Any) -> Array:
    """c_m(δ) = sqrt(ln(π²m²/(3δ)) / (2m)), infinite at m = 0. It takes 2 ln m, as m² overflows."""
    m = pulls.astype(jnp.float32)
    return hold(jnp.sqrt((offset + 2 * log(jnp.maximum(m, 1))) / (2 * m)))


def log_time(t: Array) -> Array:
    """ln t, and 0 before the first pull."""
    return log(jnp.maximum(t, 1).astype(jnp.float32))


def one_over_root(pulls: Array) -> Array:
    """1/√n. An arm with no pulls is the first sweep's business, and counts as having one."""
    return jnp.sqrt(1 / jnp.maximum(pulls, 1).astype(jnp.float32))


def ucb_radius(alpha: Any, t: Array, per_root: Array) -> Array:
    """sqrt(α ln t / n), given 1/√n."""
    return hold(jnp.sqrt(alpha * log_time(t))) * per_root


def kl_lower_bound(p: Array, allowance: Array) -> Array:
    """min{q : kl(p, q) ≤ allowance}.

    Newton's method in s = ln(p/q), in which the divergence is convex and soon linear.
    """
    rest = 1 - p
    odds = hold(p / jnp.maximum(rest, _TINY))
    # Start from kl ≈ odds·s²/2 near 0 and kl ≈ p·s far from it.
    linear = allowance / jnp.maximum(p, _TINY)
    s = hold(jnp.minimum(linear + jnp.sqrt(2 * linear * rest), 80))
    for _ in range(3):
        shrink = hold(-expm1(-s))  # 1 − q/p
        kl, gap = p * s - rest * log1p(odds * shrink), p * shrink
        s = hold(jnp.clip(s - (kl - allowance) * (rest + gap) / jnp.maximum(gap, _TINY), 0, 80))
    return p * exp(-s)


def least_share_ruling_out(tau: Any, allowance: Array) -> Array:
    """min{f > τ : kl(f, τ) ≥ allowance}, or 2 if no share is that far from τ."""
    room = 1 - tau
    most = room * np.float32(1 - 1e-6)
    gap = hold(jnp.minimum(jnp.sqrt(2 * tau * room * allowance) + allowance * room / 3, most))
    for _ in range(4):
        up, down = log1p(gap * (1 / tau)), log1p(gap * (-1 / room))
        kl = (tau + gap) * up + (room - gap) * down
        gap = hold(jnp.clip(gap - (kl - allowance) / jnp.maximum(up - down, _TINY), 0, most))
    # At τ = ½ and t = 2ⁿ the two sides are equal, and rounding must not decide.
    return jnp.where(allowance <= -jnp.log(tau) * np.float32(1 + 1e-6), tau + gap, 2)
