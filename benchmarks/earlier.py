"""This checkout's speed, first calls and `qmab compare`, as ratios to those of an earlier commit.

python -m benchmarks.earlier COMMIT [WORK ...]
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from .timing import CAN_PIN, print_table, timed, usable_cores

CHECKOUT = Path(__file__).parent.parent
TURNS = 4


def serve(name: str) -> None:
    """Do the work for each line of input, and print its processor time and its pulls."""
    from .works import WORKS, qm

    _ = qm.simulate  # Loads its libraries, which a first call's time should leave out.
    for _ in sys.stdin:
        print(*timed(WORKS[name], time.process_time), flush=True)


def speeds_and_first_calls(name: str, folders: list[Path]) -> list[tuple[float, float]] | None:
    """For each folder's package, which take turns on one core. None if one of them lacks the policy."""
    command, turns = [sys.executable, "-m", "benchmarks.earlier", "--serve", name], []
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(
                subprocess.Popen(
                    command,
                    cwd=folder,
                    preexec_fn=(lambda: os.sched_setaffinity(0, usable_cores()[:1])) if CAN_PIN else None,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    text=True,
                )
            )
            for folder in folders
        ]
        for server in servers * (1 + TURNS):
            print(file=server.stdin, flush=True)
            turns.append([float(word) for word in server.stdout.readline().split()])
            if not turns[-1]:
                return None
    found = []
    for (first, pulls), *later in (turns[place :: len(folders)] for place in range(len(folders))):
        best = min(seconds for seconds, _ in later)
        found.append((pulls / best, first - best))
    return found


def compare_seconds(folder: Path, scratch: Path) -> list[float]:
    """A first run of `qmab compare`, with nothing cached, and a second."""
    command = [sys.executable, "-m", "qmab_jax", "compare", "--out", str(scratch / "out")]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"QMAB_CACHE": cache}
        options = {"cwd": folder, "env": environment, "check": True, "capture_output": True}
        return [timed(lambda: subprocess.run(command, **options))[0] for _ in range(2)]


def main(commit: str, *names: str) -> None:
    from .works import WORKS

    os.environ.update(JAX_PLATFORMS="cpu", PYTHONPATH=".")
    with tempfile.TemporaryDirectory() as scratch:
        earlier, rows = Path(scratch), []
        subprocess.run(
            ["git", "archive", "-o", earlier / "old.tar", commit, "qmab_jax"], cwd=CHECKOUT, check=True
        )
        shutil.unpack_archive(earlier / "old.tar", earlier, filter="data")
        shutil.copytree(CHECKOUT / "benchmarks", earlier / "benchmarks")
        for name in [name for name in names or WORKS if name != "compare"]:
            if found := speeds_and_first_calls(name, [CHECKOUT, earlier]):
                (now, first), (then, first_then) = found
                figures = [now / 1e6, then / 1e6, now / then, first, first_then]
                rows.append([name, *(f"{figure:.2f}" for figure in figures)])
                print("Measured", *rows[-1], file=sys.stderr)
        print_table(["Work", "M pulls/s", f"At {commit}", "Ratio", "Compiling, s", f"At {commit}"], rows)
        if not names or "compare" in names:
            turns = [[compare_seconds(folder, earlier) for folder in (CHECKOUT, earlier)] for _ in range(3)]
            first, second = (min(now[run] for now, _ in turns) for run in range(2))
            then = min(min(then) for _, then in turns)
            print(f"qmab compare: {first:.1f} s, {second:.1f} s again, and {then:.1f} s at {commit}")


if __name__ == "__main__":
    serve(sys.argv[2]) if sys.argv[1] == "--serve" else main(*sys.argv[1:])
