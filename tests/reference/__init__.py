"""Every policy in plain float64 NumPy, written from its definition. Nothing here imports the library.

`samples` lists each arm's rewards so far: level positions on a finite scale, numbers on a continuous one.
`valued_samples` holds the scale's values in place of positions. `ends` is the scale's (bottom, top).
"""

from .identification import (
    Identified,
    median_elimination,
    qlucb,
    qpac,
    quantile_rejects,
    successive_elimination,
)
from .mixture import mixture_threshold
from .selection import (
    epsilon_greedy_probabilities,
    fractional_log_preferences,
    klqucb_scores,
    mean_scores,
    optimistic_log_preferences,
    qucb_scores,
    softmax_probabilities,
    thompson_choice_shares,
    ucb1_scores,
)

__all__ = [
    "Identified",
    "epsilon_greedy_probabilities",
    "fractional_log_preferences",
    "klqucb_scores",
    "mean_scores",
    "median_elimination",
    "mixture_threshold",
    "optimistic_log_preferences",
    "qlucb",
    "qpac",
    "quantile_rejects",
    "qucb_scores",
    "softmax_probabilities",
    "successive_elimination",
    "thompson_choice_shares",
    "ucb1_scores",
]
