"""All that a policy or a goal is written with. The built-in policies import nothing else of the package."""

from ._base.choice import NO_ARM
from ._base.setting import Setting
from ._base.struct import derived, static
from ._base.turn import Turn
from ._bounds.mixture_table import MixtureTable
from ._bounds.radii import AnytimeRadius, kl_lower_bound, least_share_ruling_out
from ._goals.goal import Goal
from ._goals.mean import GoodMean, LowMeanRegret
from ._goals.quantile import GoodQuantile, LowQuantileRegret
from ._goals.sets import GoodSet, ReachingArms
from ._goals.share import GoodShare
from ._goals.truth import Truth
from ._protocol.certificates import Bounds, CertifyingRule
from ._protocol.leaders import QuantileRule, greatest_of_others, quantile_leader
from ._protocol.policy import Policy, Verdict
from ._stores.pair_store import pair_gains, pair_store
from ._stores.ranks import Share
from ._stores.store import Store
from ._stores.stores import mean_store, reward_store

__all__ = [
    "NO_ARM",
    "AnytimeRadius",
    "Bounds",
    "CertifyingRule",
    "Goal",
    "GoodMean",
    "GoodQuantile",
    "GoodSet",
    "GoodShare",
    "LowMeanRegret",
    "LowQuantileRegret",
    "MixtureTable",
    "Policy",
    "QuantileRule",
    "ReachingArms",
    "Setting",
    "Share",
    "Store",
    "Truth",
    "Turn",
    "Verdict",
    "derived",
    "greatest_of_others",
    "kl_lower_bound",
    "least_share_ruling_out",
    "mean_store",
    "pair_gains",
    "pair_store",
    "quantile_leader",
    "reward_store",
    "static",
]
