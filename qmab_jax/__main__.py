"""``python -m qmab_jax`` is the qmab command."""

from qmab_jax._cli.app import main

if __name__ == "__main__":
    main()
