import os

# Seeded figures and compile counts are those of the CPU. This must come before JAX is imported.
os.environ.setdefault("JAX_PLATFORMS", "cpu")
