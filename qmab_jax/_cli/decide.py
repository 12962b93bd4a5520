"""qmab decide: the best arm in a file of ratings, how sure that is, and what to sample next."""

import csv
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from . import file_options as flags
from .output import print_json, print_note, print_table, print_text

if TYPE_CHECKING:
    from .._decide.report import Decision


@flags.reads_ratings
def decide(
    file: Annotated[Path, Argument(metavar="FILE", help="Ratings as CSV, TSV or xlsx.")],
    *,
    reading: flags.ReadOptions,
    tau: flags.TauOption = 0.5,
    epsilon: flags.EpsilonOption = 0.05,
    delta: flags.DeltaOption = 0.05,
    samples: Annotated[int, Option("--next", metavar="N", help="Spread N more samples over the arms.")] = 0,
    out: flags.OutOption = None,
    as_json: flags.JsonOption = False,
) -> None:
    """Say which arm is best, how sure that is, and what to sample next."""
    ratings = flags.ratings_from_flags(file, reading)
    # Imported late, so that a faulty file is refused at once.
    from .._decide.decision import decision_for
    from .._decide.wording import paragraphs, table

    decision = decision_for(ratings, tau, epsilon, delta, samples)
    if out is not None:
        _write_files(decision, out, file)
    if as_json:
        print_json(decision.to_dict())
        return
    headings, *rows = table(decision)
    print_table(headings, rows)
    print_text("\n".join(["", *paragraphs(decision)]))


def _write_files(decision: "Decision", folder: Path, source: Path) -> None:
    from matplotlib.figure import Figure

    from .._base.files import replacing
    from .._decide.picture import draw
    from .._ratings import csv_text

    as_json, as_csv, picture = paths = [folder / f"decision.{kind}" for kind in ("json", "csv", "png")]
    if any(path.exists() and path.samefile(source.expanduser()) for path in paths):
        raise ValueError(f"--out {folder} would overwrite {source}; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(as_json) as scratch:
        scratch.write_text(json.dumps(decision.to_dict() | {"format_version": 1}) + "\n", encoding="utf-8")
    rows = [["arm", *decision.levels, "quantile", "lower", "upper", "best", "certified", "next"]]
    for arm in decision.arms:
        verdicts = [arm.name in decision.best, arm.name in decision.certified, decision.next.get(arm.name)]
        rows.append([arm.name, *arm.counts, arm.quantile, arm.lower, arm.upper, *verdicts])
    with replacing(as_csv) as scratch, scratch.open("w", encoding="utf-8", newline="") as table:
        csv.writer(table).writerows(["" if cell is None else csv_text(cell) for cell in row] for row in rows)
    with replacing(picture) as scratch:
        draw(decision, Figure()).savefig(scratch, format="png", dpi=130)
    print_note(f"Wrote {as_json.name}, {as_csv.name} and {picture.name} in {folder}")
