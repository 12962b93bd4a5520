import os

import pytest

# Seeded figures and compile counts are those of the CPU. This must come before JAX is imported.
os.environ.setdefault("JAX_PLATFORMS", "cpu")


@pytest.fixture(autouse=True, scope="session")
def own_cache_folder(tmp_path_factory):
    os.environ["QMAB_CACHE"] = str(tmp_path_factory.mktemp("kernels"))
