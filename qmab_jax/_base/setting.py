"""What a policy knows of a problem before it pulls."""

from typing import Any, Self

import numpy as np

from .scales import FLOAT32_MAX, Ordinal, Scale
from .struct import Struct, static


class Setting(Struct):
    """The number of arms and the scale, without its labels, so that relabelling changes nothing.

    `bottom` and `top` are the scale's ends as rewards, and `values` are those of its levels, if any.
    """

    arms: int = static()
    levels: int | None = static()  # None on a continuous scale.
    capacity: int = static()  # How many continuous rewards a store must hold.
    bottom: Any
    top: Any
    values: Any

    @classmethod
    def of(cls, arms: int, scale: Scale, capacity: int = 0) -> Self:
        if isinstance(scale, Ordinal):
            values = np.array(scale.values, np.float32)
            return cls(arms, len(scale), 0, np.int32(0), np.int32(len(scale) - 1), values)
        ends = [end * np.inf if abs(end) > FLOAT32_MAX else end for end in (scale.low, scale.high)]
        return cls(arms, None, capacity, np.float32(ends[0]), np.float32(ends[1]), None)
