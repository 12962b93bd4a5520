"""Published rating files, which are not part of the repository."""

from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
published = pytest.mark.skipif(not DATA.is_dir(), reason="the published rating files are absent")
