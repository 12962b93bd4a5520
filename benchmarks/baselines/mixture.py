"""The mixture thresholds that the QLUCB and ThriftyQLUCB loops look up."""

import numpy as np
from scipy.special import betainc, betaln

EXACT_UP_TO = 2**14
GRID_RATIO = 1.01


def threshold_tables(
    arms: int, tau: float, epsilon: float, delta: float, budget: int, tuned_for: float = 100
) -> tuple[np.ndarray, np.ndarray]:
    """The counts that QLUCB's upper and lower bounds need after n = 0 ... budget pulls."""
    alpha = delta / arms
    return _table(tau, alpha, tuned_for, budget), _table(1 - tau - epsilon, alpha, tuned_for, budget)


def thrifty_tables(
    arms: int, tau: float, epsilon: float, delta: float, budget: int, tuned_for: float = 100
) -> tuple[np.ndarray, np.ndarray]:
    """The same for ThriftyQLUCB, which splits delta in another way."""
    above, below = delta / 2, delta / 2 / (arms - 1)
    return _table(tau, above, tuned_for, budget), _table(1 - tau - epsilon, below, tuned_for, budget)


def _table(p: float, alpha: float, tuned_for: float, largest: int) -> np.ndarray:
    if p < 1e-12:
        return np.ones(largest + 1, np.int32)
    exact = _thresholds(p, np.arange(min(largest, EXACT_UP_TO) + 1), alpha, tuned_for)
    if largest <= EXACT_UP_TO:
        return exact.astype(np.int32)
    # The excess over p n grows with n, so the next grid point's excess is safe.
    points = np.ceil(np.log(largest / EXACT_UP_TO) / np.log(GRID_RATIO))
    grid = np.ceil(EXACT_UP_TO * GRID_RATIO ** np.arange(1, points + 2)).astype(np.int64)
    excess = _thresholds(p, grid, alpha, tuned_for) - p * grid
    n = np.arange(EXACT_UP_TO + 1, largest + 1)
    return np.concatenate([exact, np.ceil(p * n + excess[grid.searchsorted(n)]) + 1]).astype(np.int32)


def _thresholds(p: float, n: np.ndarray, alpha: float, tuned_for: float) -> np.ndarray:
    """S_p(n), by one bisection over every n at once."""
    ell = -2 * np.log(2 * alpha)
    r = p * (1 - p) * max(tuned_for / (ell + np.log1p(ell)) - 1, 0.001)
    a, b = r / (1 - p), r / p

    def log_weight(successes: np.ndarray | int, failures: np.ndarray | int) -> np.ndarray:
        integral = betaln(a + successes, b + failures) + np.log(betainc(b + failures, a + successes, 1 - p))
        return integral - successes * np.log(p) - failures * np.log1p(-p)

    too_few, enough = np.floor(p * n).astype(np.int64), n + 1
    while (enough - too_few > 1).any():
        middle = (too_few + enough) // 2
        rejects = log_weight(middle, n - middle) - log_weight(0, 0) >= -np.log(alpha)
        too_few, enough = np.where(rejects, too_few, middle), np.where(rejects, middle, enough)
    return enough
