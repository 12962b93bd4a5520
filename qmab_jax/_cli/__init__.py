"""The qmab command. Nothing here imports JAX, NumPy or pandas until a command runs."""
