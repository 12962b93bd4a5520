"""Print the speed of SMPyBandits' UCB on ten Bernoulli arms, as JSON on the last line.

SMPyBandits needs old dependencies, so run this file with the Python of an environment of its own:

    pip install SMPyBandits==0.9.7 numpy==1.26.4 scipy==1.13.1 pandas==2.3.3
"""

import argparse
import json
import time

import numpy as np

MEANS = np.linspace(0.05, 0.95, 10)


def play(horizon: int, runs: int) -> dict[str, float]:
    """Steps the policy directly, so the bookkeeping of SMPyBandits' Evaluator is not held against it."""
    # Imported here so that tools can load this file where SMPyBandits is not installed.
    from SMPyBandits.Arms import Bernoulli
    from SMPyBandits.Policies import UCB

    arms, policy = [Bernoulli(mean) for mean in MEANS], UCB(len(MEANS))
    regret, start = 0.0, time.process_time()
    for _ in range(runs):
        policy.startGame()
        for t in range(horizon):
            arm = policy.choice()
            policy.getReward(arm, arms[arm].draw(t))
        regret += policy.pulls @ (MEANS.max() - MEANS)
    seconds = time.process_time() - start
    return {"pulls_per_second": runs * horizon / seconds, "mean_regret": regret / runs}


def main() -> None:
    parser = argparse.ArgumentParser(description="Time SMPyBandits' UCB on ten Bernoulli arms.")
    parser.add_argument("--horizon", type=int, default=2_000)
    parser.add_argument("--runs", type=int, default=50)
    options = parser.parse_args()
    np.random.seed(0)
    # An arm with no pulls has the index 0/0 until the policy overwrites it.
    with np.errstate(invalid="ignore"):
        print(json.dumps(play(options.horizon, options.runs)))


if __name__ == "__main__":
    main()
