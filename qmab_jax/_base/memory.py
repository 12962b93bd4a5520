"""How much memory there is, so that work too large for it is refused before it starts."""

import os
from contextlib import suppress
from pathlib import Path

_ASSUMED_BYTES = 16 * 2**30  # Where the system does not say.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def host_bytes() -> int:
    """The machine's memory, or its container's limit if that is less."""
    limits = []
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for path in _CONTAINER_LIMITS:
        with suppress(ValueError, OSError):
            limits.append(int(Path(path).read_text()))
    return min(limits, default=_ASSUMED_BYTES)


def require_memory(what: str, needed: int, advice: str, available: int | None = None) -> None:
    """Refuse `what` if it would take more than half of the memory."""
    available = host_bytes() if available is None else available
    if needed > available // 2:
        raise ValueError(
            f"{what} is too large for memory: it needs {needed / 2**30:,.1f} GiB, and the limit is half of "
            f"the {available / 2**30:,.1f} GiB here; {advice}"
        )
