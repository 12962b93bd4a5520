"""Logarithms and exponentials for the inner loops, right to a few units in float32's last place.

XLA's own versions spend half their time on NaN, infinite and subnormal arguments, and its power is not
vectorised at all. These take finite arguments only, and positive normal ones for a logarithm.
"""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import Chebyshev, Polynomial
from scipy import special

from .lanes import hold

TINY = np.finfo(np.float32).tiny
LN2 = np.float32(math.log(2))

_LOG2_E = np.float32(1 / math.log(2))
_ROOT_HALF_BITS = np.float32(math.sqrt(0.5)).view(np.int32)
_INTO_LOW_BITS = np.float32(2**23 + 127)  # Adding it leaves a whole number, biased, in the mantissa.


def _fitted(
    function: Callable[[np.ndarray], np.ndarray], low: float, high: float, degree: int
) -> list[np.float32]:
    series = Chebyshev.interpolate(function, degree, (low, high)).convert(kind=Polynomial)
    return [np.float32(coefficient) for coefficient in series.coef]


_LOG_OVER_X = _fitted(lambda x: np.log1p(x) / x, math.sqrt(0.5) - 1, math.sqrt(2) - 1, 7)
_GROWTH_OVER_X = _fitted(lambda x: np.expm1(x * math.log(2)) / x, -0.5, 0.5, 5)


def _normal_over_x(depth: np.ndarray) -> np.ndarray:
    x = np.sqrt(-np.expm1(2 - (depth + _MIDDLE_DEPTH) ** 2))
    return math.sqrt(2) * special.erfinv(x) / x


_MIDDLE_DEPTH = 2.25
_NORMAL_OVER_X = _fitted(_normal_over_x, math.sqrt(2) - _MIDDLE_DEPTH, math.sqrt(17.3) - _MIDDLE_DEPTH, 13)


def _polynomial(coefficients: list[Any], x: Array) -> Array:
    """By Estrin's scheme, whose short chains of dependent operations keep a core busier than Horner's."""
    while len(coefficients) > 1:
        pairs = [low + high * x for low, high in zip(coefficients[::2], coefficients[1::2], strict=False)]
        coefficients, x = pairs + coefficients[2 * len(pairs) :], x * x
    return coefficients[0]


def _split(x: Array) -> tuple[Array, Array]:
    """e and f with x = 2^e (1 + f), and 1 + f between √½ and √2."""
    bits = lax.bitcast_convert_type(x, jnp.int32) - _ROOT_HALF_BITS
    mantissa = lax.bitcast_convert_type((bits & 0x7FFFFF) + _ROOT_HALF_BITS, jnp.float32)
    return (bits >> 23).astype(jnp.float32), mantissa - 1


def log(x: Array) -> Array:
    exponent, fraction = _split(x)
    return exponent * LN2 + fraction * _polynomial(_LOG_OVER_X, fraction)


def log1p(x: Array) -> Array:
    exponent, fraction = _split(1 + x)
    fraction = jnp.where(exponent == 0, x, fraction)
    return exponent * LN2 + fraction * _polynomial(_LOG_OVER_X, fraction)


def _power_and_growth(x: Array) -> tuple[Array, Array]:
    """2^k and g with e^x = 2^k (1 + g). Below about −88 the power is 0. x must be under 88."""
    twos = jnp.maximum(x * _LOG2_E, -127)
    whole = lax.round(twos, lax.RoundingMethod.TO_NEAREST_EVEN)
    power = lax.bitcast_convert_type(
        lax.bitcast_convert_type(whole + _INTO_LOW_BITS, jnp.int32) << 23, jnp.float32
    )
    return power, (twos - whole) * _polynomial(_GROWTH_OVER_X, twos - whole)


def exp(x: Array) -> Array:
    """Also takes −∞."""
    power, growth = _power_and_growth(x)
    return power * growth + power


def expm1(x: Array) -> Array:
    power, growth = _power_and_growth(x)
    return power * growth + (power - 1)


def normal_quantile(u: Array) -> Array:
    """The standard normal's inverse CDF, for u no nearer than 2⁻²⁴ to 0 or 1.

    With x = 2u − 1, it is x times a smooth function of sqrt(2 − ln(1 − x²)).
    """
    depth = hold(jnp.sqrt(2 - log(4 * u * (1 - u))) - _MIDDLE_DEPTH)
    return (2 * u - 1) * _polynomial(_NORMAL_OVER_X, depth)
