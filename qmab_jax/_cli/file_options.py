"""The flags that several commands share, and the reading of a ratings file from them."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from .output import print_note

if TYPE_CHECKING:
    from .._ratings import Ratings

ArmOption = Annotated[
    list[str] | None,
    Option("--arm", metavar="COLUMN", help="The column that names the arm. Repeat it for a key of several."),
]
OutcomeOption = Annotated[str | None, Option("--outcome", metavar="COLUMN", help="The column of ratings.")]
CountOption = Annotated[
    str | None, Option("--count", metavar="COLUMN", help="A column with the number of ratings in each row.")
]
LevelsOption = Annotated[
    str | None,
    Option("--levels", metavar="A,B,C", help="The scale, worst first. Needed unless outcomes are numbers."),
]
LowerIsBetterOption = Annotated[bool, Option("--lower-is-better", help="Small numbers are good.")]
MissingOption = Annotated[
    list[str] | None,
    Option("--missing", metavar="TEXT", help="Further text that means no rating. May be repeated."),
]
WideOption = Annotated[
    str | None,
    Option("--wide", metavar="PATTERN", help="One arm for each column that matches, as in 'Rate *'."),
]

TauOption = Annotated[float, Option("--tau", help="The quantile that arms are judged by; 0.5 is the median.")]
EpsilonOption = Annotated[float, Option("--epsilon", help="The tolerance, as a share of ratings.")]
DeltaOption = Annotated[float, Option("--delta", help="The greatest allowed chance of a wrong answer.")]
SeedOption = Annotated[int, Option("--seed", help="The same seed gives the same result.")]
OutOption = Annotated[Path | None, Option("--out", metavar="DIR", help="The folder to write files to.")]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]


def ratings_from_flags(
    file: Path,
    *,
    arm: list[str] | None = None,
    outcome: str | None = None,
    count: str | None = None,
    levels: str | None = None,
    lower_is_better: bool = False,
    missing: list[str] | None = None,
    wide: str | None = None,
) -> "Ratings":
    """Read the file, and say on standard error what was assumed or skipped."""
    from .._ratings import read_ratings

    ratings = read_ratings(
        file,
        arm=arm,
        outcome=outcome,
        count=count,
        levels=None if levels is None else split_levels(levels),
        lower_is_better=lower_is_better,
        missing=missing,
        wide=wide,
    )
    for remark in ratings.remarks():
        print_note(remark)
    return ratings


def split_levels(text: str) -> list[str] | list[int | float]:
    """The levels in ``A,B,C``: numbers if all print back as typed, so that JSON has numbers too.

    >>> split_levels('bad, "fine, thanks", good'), split_levels("1,1.5,2")
    (['bad', 'fine, thanks', 'good'], [1, 1.5, 2])
    """
    from .._ratings.numerals import parse_number

    cells = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    labels = [cell.strip() for cell in cells]
    numbers = [number for label in labels if (number := parse_number(label)) is not None]
    return numbers if list(map(str, numbers)) == labels else labels
