"""Runs the commands of docs/walkthrough.md in an empty folder, and checks the output that the page shows."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "walkthrough.md"
# A block of commands, and perhaps one of their output, in which a line "..." stands for what is left out.
STEP = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.S | re.M)


def run(commands, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", commands],
        cwd=folder,
        env=os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    if done.returncode:
        sys.exit(f"{PAGE.name}: these commands failed:\n{commands}\n{done.stdout}")
    return done.stdout


def shows(shown, printed):
    parts = (re.escape(" ".join(part.split())) for part in re.split(r"^\.\.\.$", shown, flags=re.M))
    return re.fullmatch(".*".join(parts), " ".join(printed.split()))


steps = STEP.findall(PAGE.read_text("utf-8"))
assert any(shown for _, shown in steps), f"{PAGE.name} has no output to check"
with tempfile.TemporaryDirectory() as folder:
    for commands, shown in steps:
        printed = run(commands, folder)
        if shown and not shows(shown, printed):
            sys.exit(
                f"{PAGE.name} is out of date. After\n{commands}\nit shows\n{shown}\nin place of\n{printed}"
            )
print(f"The {len(steps)} steps of the walkthrough run as shown")
