"""Reading ratings from files, DataFrames and tables of counts."""

from qmab_jax._tables.counts import ratings_from_counts
from qmab_jax._tables.labels import csv_text
from qmab_jax._tables.levels import LevelMatcher
from qmab_jax._tables.ratings import Ratings
from qmab_jax._tables.reader import read_ratings

__all__ = ["LevelMatcher", "Ratings", "csv_text", "ratings_from_counts", "read_ratings"]
