"""Bandits for rewards that can be ranked but not averaged, with arms judged by a quantile.

The public interface is the names in `__all__`. Modules whose names start with an underscore may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from . import plot as plot
    from . import problems as problems
    from . import theory as theory
    from ._bandits.continuous import Continuous as Continuous
    from ._bandits.continuous import Gaussian as Gaussian
    from ._bandits.continuous import Uniform as Uniform
    from ._bandits.finite import Bernoulli as Bernoulli
    from ._bandits.finite import Categorical as Categorical
    from ._bandits.replay import Replay as Replay
    from ._base.scales import Ordinal as Ordinal
    from ._base.scales import Real as Real
    from ._decide.decision import decide as decide
    from ._diagnostics.conformance import check_policy as check_policy
    from ._engine.agent import bind as bind
    from ._experiment.experiment import Experiment as Experiment
    from ._policies.base import Policy as Policy
    from ._policies.eliminations import MedianElimination as MedianElimination
    from ._policies.eliminations import SuccessiveElimination as SuccessiveElimination
    from ._policies.fractional import FractionalMoments as FractionalMoments
    from ._policies.grid import grid as grid
    from ._policies.klqucb import KLQUCB as KLQUCB
    from ._policies.mean_baselines import UCB1 as UCB1
    from ._policies.mean_baselines import EpsilonGreedy as EpsilonGreedy
    from ._policies.mean_baselines import Softmax as Softmax
    from ._policies.qlucb import QLUCB as QLUCB
    from ._policies.qpac import QPAC as QPAC
    from ._policies.quantile_rejects import QuantileRejects as QuantileRejects
    from ._policies.qucb import QUCB as QUCB
    from ._policies.thompson import QuantileThompson as QuantileThompson
    from ._policies.thrifty import ThriftyQLUCB as ThriftyQLUCB
    from ._results.metrics import accuracy as accuracy
    from ._results.metrics import average_reward as average_reward
    from ._results.metrics import mean_accuracy as mean_accuracy
    from ._results.metrics import mean_regret as mean_regret
    from ._results.metrics import quantile_regret as quantile_regret
    from ._results.running import identify as identify
    from ._results.running import simulate as simulate
    from ._results.storage import load as load
    from ._results.storage import save as save
    from ._sweep.run import sweep as sweep

# Names load on first use, so that `qmab --help` does not wait for JAX.
_MODULES = ["plot", "problems", "theory"]
_NAMES = {
    "_base.scales": ["Ordinal", "Real"],
    "_bandits.finite": ["Bernoulli", "Categorical"],
    "_bandits.continuous": ["Continuous", "Gaussian", "Uniform"],
    "_bandits.replay": ["Replay"],
    "_policies.base": ["Policy"],
    "_policies.qpac": ["QPAC"],
    "_policies.qucb": ["QUCB"],
    "_policies.fractional": ["FractionalMoments"],
    "_policies.qlucb": ["QLUCB"],
    "_policies.thrifty": ["ThriftyQLUCB"],
    "_policies.quantile_rejects": ["QuantileRejects"],
    "_policies.klqucb": ["KLQUCB"],
    "_policies.thompson": ["QuantileThompson"],
    "_policies.mean_baselines": ["EpsilonGreedy", "Softmax", "UCB1"],
    "_policies.eliminations": ["MedianElimination", "SuccessiveElimination"],
    "_policies.grid": ["grid"],
    "_engine.agent": ["bind"],
    "_results.running": ["identify", "simulate"],
    "_results.metrics": ["accuracy", "average_reward", "mean_accuracy", "mean_regret", "quantile_regret"],
    "_results.storage": ["load", "save"],
    "_diagnostics.conformance": ["check_policy"],
    "_decide.decision": ["decide"],
    "_experiment.experiment": ["Experiment"],
    "_sweep.run": ["sweep"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
