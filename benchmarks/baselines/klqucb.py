"""KL-QUCB as a scalar loop.

With s of n rewards counted, n kl(s/n, q) = s ln s + (n-s) ln(n-s) - n ln n - s logit(q) - n ln(1-q). A table
of m ln m turns that into a few products, so testing an arm against a bound takes no logarithm. Only an arm
that beats the best bound so far has its own solved for.
"""

import numpy as np
from numba import njit

# Newton's error is about the square of its last step.
LAST_NEWTON_STEP = 1e-3


@njit(fastmath=True, error_model="numpy")
def klqucb_pulls(cdf: np.ndarray, tau: float, horizon: int) -> np.ndarray:
    arms, levels = cdf.shape
    below = np.zeros((arms, levels), np.int64)
    pulls = np.zeros(arms, np.int64)
    m_log_m, log_likelihood = np.zeros(horizon + 1), np.zeros(arms)
    tau_logit, tau_surprise = np.log(tau / (1 - tau)), -np.log(1 - tau)
    arm, logit = 0, 0.0
    for t in range(horizon):
        log_t = np.log(max(t, 1))
        m_log_m[t] = t * log_t
        if t < arms:
            arm = t
        else:
            target = 0
            for k in range(arms):
                n = pulls[k]
                while target < levels - 1:
                    s = below[k, target + 1]
                    if s > tau * n:
                        evidence = m_log_m[s] + m_log_m[n - s] - m_log_m[n] - s * tau_logit + n * tau_surprise
                        if evidence >= log_t - 1e-9:  # At tau = 1/2 the two can be equal.
                            break
                    target += 1

            # An arm with nothing below the target has the least possible bound, 0.
            fewest = horizon
            for k in range(arms):
                s, n = below[k, target], pulls[k]
                log_likelihood[k] = m_log_m[s] + m_log_m[n - s] - m_log_m[n]
                if s == 0 and n < fewest:
                    arm, fewest = k, n

            if fewest == horizon:
                # The last arm usually wins again, and its last bound is a close first guess.
                last = arm
                allowed = log_t - log_likelihood[arm]
                logit, bound, surprise = _lower_bound(below[arm, target], pulls[arm], allowed, logit)
                for k in range(arms):
                    s, n, allowed = below[k, target], pulls[k], log_t - log_likelihood[k]
                    if k != last and (n * surprise - s * logit < allowed or s <= bound * n):
                        arm = k
                        logit, bound, surprise = _lower_bound(s, n, allowed, logit)

        uniform = np.random.random()
        for x in range(levels - 1):
            below[arm, x + 1] += uniform < cdf[arm, x]
        pulls[arm] += 1
    return pulls


@njit(fastmath=True, error_model="numpy")
def _lower_bound(s: int, n: int, allowed: float, logit: float) -> tuple[float, float, float]:
    """logit(q), roughly q, and -ln(1-q) for the least q with -s logit(q) - n ln(1-q) <= `allowed`.

    The left side is convex in the logit, so Newton's method converges from any q under s/n.
    """
    while True:
        odds = np.exp(logit)
        bound = odds / (1 + odds)
        slope = n * bound - s
        if slope > -0.1:
            logit = np.log(s / (n - s + 1)) - 1
            continue
        step = (n * np.log(1 + odds) - s * logit - allowed) / slope
        logit -= step
        if abs(step) < LAST_NEWTON_STEP:
            return logit, bound, (allowed + s * logit) / n
