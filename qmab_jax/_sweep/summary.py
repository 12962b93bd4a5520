"""Each part's means at the end of its runs, as rows and as a CSV file."""

import csv
from pathlib import Path

import numpy as np

from .._ratings import csv_text
from .entries import Table, label_of
from .folder import writing
from .scores import Means
from .study import Study


def summary_rows(study: Study, means: Means) -> list[Table]:
    rows = []
    for problem, of_problem in zip(study.problems, means, strict=True):
        for policy, scores in zip(study.policies, of_problem, strict=True):
            row = {"problem": problem.label, "policy": label_of(policy), "tau": study.scoring(policy)[0]}
            row["runs"] = study.runs
            for name, moments in scores.items():
                if name != "best":  # A position has no mean.
                    row[name] = float(np.ravel(moments.mean)[-1])
                    row[f"{name}_margin"] = float(np.ravel(moments.margin)[-1])
            rows.append(row)
    return rows


def write_summary(rows: list[Table], path: Path) -> None:
    with writing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(rows[0])
        writer.writerows(["" if cell != cell else csv_text(cell) for cell in row.values()] for row in rows)
