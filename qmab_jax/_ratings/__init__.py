"""Reading ratings from files, DataFrames and tables of counts."""

from .counts import ratings_from_counts
from .labels import csv_text
from .levels import LevelMatcher
from .ratings import Ratings
from .reader import read_ratings

__all__ = ["LevelMatcher", "Ratings", "csv_text", "ratings_from_counts", "read_ratings"]
