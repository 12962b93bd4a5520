"""``python -m qmab_jax`` is the qmab command."""

from ._cli.app import main

if __name__ == "__main__":
    main()
