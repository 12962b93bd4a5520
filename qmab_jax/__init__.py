"""Bandits for rewards that can be ranked but not averaged, with arms judged by a quantile.

The public interface is the names in `__all__`. Modules whose names start with an underscore may change.
"""

import lazy_loader as _lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, so that `qmab --help` does not wait for JAX.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
