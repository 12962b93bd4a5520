"""Writing a netCDF file piece by piece, in the conventions that xarray reads."""

import contextlib
import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np


class _DeferringFile(io.FileIO):
    """Keeps a failed write from HDF5, which can crash the process when it meets a full disk."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        whole = rest = memoryview(data).cast("B")
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error.with_traceback(None)
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error.with_traceback(None)
            return size or 0

    def check(self) -> None:
        if self.failure:
            raise self.failure


@contextlib.contextmanager
def created(path: Path) -> Iterator[tuple[h5netcdf.File, Callable[[], None]]]:
    """A new file, and a function that raises if any write to it has failed so far."""
    with _DeferringFile(path, "w+") as raw:
        try:
            with h5netcdf.File(raw, "w") as file:
                yield file, raw.check
        finally:
            raw.check()


def declare(group: h5netcdf.Group, name: Any, dims: Sequence[Any], dtype: np.dtype) -> Any:
    """A variable whose values come later, through `put`."""
    stored = {"U": h5py.string_dtype(), "b": np.dtype("i1")}.get(dtype.kind, dtype)
    variable = group.create_variable(name, tuple(dims), stored)
    if dtype.kind == "b":
        variable.attrs["dtype"] = "bool"
    return variable


def put(variable: Any, where: Any, values: np.ndarray) -> None:
    variable[where] = values.astype({"U": "O", "b": "i1"}.get(values.dtype.kind, values.dtype), copy=False)


def write(group: h5netcdf.Group, name: Any, dims: Sequence[Any], values: np.ndarray) -> None:
    put(declare(group, name, dims, values.dtype), ..., values)
