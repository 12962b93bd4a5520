"""The largest input that the reader takes."""

MAX_ARMS = 1_000
MAX_LEVELS = 1_000
MAX_BYTES = 500_000_000
MAX_RATINGS = 10**15  # Sums stay exact in float64.
HEADER_SEARCH_ROWS = 200
