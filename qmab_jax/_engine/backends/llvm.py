"""Prints the compiler's code as LLVM's intermediate language, with a run in each lane of a vector."""

import contextlib
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from ..compiler.scalars import COMPARISONS, Code, Storage, Value

_STACK_CELLS = 128  # Larger arrays get their memory from the caller.
_ARITHMETIC = {"add", "sub", "mul", "div", "rem", "and", "or", "xor", "shl", "shr"}
_INTRINSICS = {name: name for name in ("sqrt", "floor", "ceil", "rint", "round", "fabs", "fma")}
_INTRINSICS |= {"clz": "ctlz", "popcount": "ctpop"}
# Subnormal numbers count as 0 during a call, as they do in XLA. They would also be slow.
_FLUSHING = (
    "declare void @llvm.x86.sse.stmxcsr(ptr)\ndeclare void @llvm.x86.sse.ldmxcsr(ptr)",
    "%theirs = alloca i32\n%ours = alloca i32\ncall void @llvm.x86.sse.stmxcsr(ptr %theirs)\n"
    "store i32 u0x9FC0, ptr %ours\ncall void @llvm.x86.sse.ldmxcsr(ptr %ours)",
    "call void @llvm.x86.sse.ldmxcsr(ptr %theirs)",
)


def _scalar_type(dtype: np.dtype) -> str:
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"


def _conversion(old: np.dtype, new: np.dtype) -> str:
    if old.kind == "f":
        return {"f": "fpext" if new.itemsize == 8 else "fptrunc", "i": "fptosi", "u": "fptoui"}[new.kind]
    if new.kind == "f":
        return "sitofp" if old.kind == "i" else "uitofp"
    if new.kind == "b" or new.itemsize < old.itemsize:
        return "trunc"
    if old.kind != "b" and new.itemsize == old.itemsize:
        return "bitcast"
    return "sext" if old.kind == "i" else "zext"


class LlvmCode(Code):
    """The function `kernel(pointers, tiles)`, with a pointer for each of `arguments()`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.library: set[str] = set()  # The C functions that the code calls.
        self._lines: list[str] = []
        self._declared: set[str] = set()
        self._touched: set[Storage] = set()
        self._names = (f"%v{number}" for number in itertools.count())

    def arguments(self, inputs: int) -> list[Storage]:
        return self.storages[:inputs] + [
            storage
            for storage in self.storages[inputs:]
            if storage in self._touched and (storage.table is not None or storage.size > _STACK_CELLS)
        ]

    def source(self, inputs: int, tiled: int, triple: str) -> str:
        """The module. The first `tiled` of the `inputs` hold one tile after another."""
        arguments, passing = self.arguments(inputs), []
        stack = [
            f"%{own.name} = alloca [{own.size} x {self._cell(own)}], align {self._alignment(own)}"
            for own in self.storages
            if own in self._touched and own not in arguments
        ]
        for place, storage in enumerate(arguments):
            stride = storage.size * storage.dtype.itemsize * self.width if place < tiled else 0
            passing += [
                f"%slot{place} = getelementptr ptr, ptr %pointers, i64 {place}",
                f"%first{place} = load ptr, ptr %slot{place}",
                f"%{storage.name} = getelementptr [{stride} x i8], ptr %first{place}, i64 %tile",
            ]
        parameters = ", ".join(f"ptr noalias %{storage.name}" for storage in arguments)
        declared, enter, leave = _FLUSHING if triple.startswith("x86_64") else ("", "", "")
        return "\n".join(
            [
                declared,
                *sorted(self._declared),
                f"define internal void @tile({parameters}) noinline nounwind {{",
                *stack,
                *self._lines,
                "ret void\n}",
                f"define void @kernel(ptr %pointers, i64 %tiles) nounwind {{\nentry:\n{enter}",
                "br label %again\nagain:",
                "%tile = phi i64 [0, %entry], [%next, %again]",
                *passing,
                f"call void @tile({parameters})",
                "%next = add i64 %tile, 1\n%more = icmp slt i64 %next, %tiles",
                f"br i1 %more, label %again, label %done\ndone:\n{leave}\nret void\n}}",
            ]
        )

    def literal(self, number: np.generic) -> str:
        if number.dtype.kind == "f":
            return f"0x{int(np.float64(number).view(np.uint64)):016X}"  # type: ignore[arg-type]
        return str(number).lower()

    def _type(self, dtype: np.dtype, varying: bool) -> str:
        return f"<{self.width} x {_scalar_type(dtype)}>" if varying else _scalar_type(dtype)

    def _suffix(self, dtype: np.dtype, varying: bool) -> str:
        return f"{f'v{self.width}' * varying}{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}"

    def _emit(self, instruction: str) -> str:
        name = next(self._names)
        self._lines.append(f"{name} = {instruction}")
        return name

    def _text(self, value: Value, varying: bool) -> str:
        if value.varying or not varying:
            return value.text
        if value.constant is not None:
            return f"splat ({_scalar_type(value.dtype)} {value.text})"
        key, vector = ("splat", value.text), self._type(value.dtype, True)
        if key not in self.known:
            first = self._emit(
                f"insertelement {vector} poison, {_scalar_type(value.dtype)} {value.text}, i32 0"
            )
            spread = f"shufflevector {vector} {first}, {vector} poison, <{self.width} x i32> zeroinitializer"
            self.known[key] = Value(self, self._emit(spread), value.dtype, True)
        return self.known[key].text

    def _typed(self, value: Value, varying: bool) -> str:
        return f"{self._type(value.dtype, varying)} {self._text(value, varying)}"

    def _call(self, result: str, function: str, arguments: list[tuple[str, str]]) -> str:
        pure = " nounwind willreturn memory(none)" * (function in self.library)
        self._declared.add(f"declare {result} @{function}({', '.join(kind for kind, _ in arguments)}){pure}")
        return f"call {result} @{function}({', '.join(map(' '.join, arguments))})"

    def compute(self, operation: str, operands: tuple[Value, ...], dtype: np.dtype, varying: bool) -> str:
        first, kind, result = operands[0], operands[0].dtype.kind, self._type(dtype, varying)
        if operation == "any":
            lanes = self._emit(f"bitcast {self._typed(first, True)} to i{self.width}")
            return self._emit(f"icmp ne i{self.width} {lanes}, 0")
        if operation in _ARITHMETIC or operation in COMPARISONS:
            sign = "s" if kind == "i" else "u"
            if operation in COMPARISONS and kind == "f":
                operation = "fcmp une" if operation == "ne" else f"fcmp o{operation}"
            elif operation in COMPARISONS:
                operation = f"icmp {sign * (operation in ('lt', 'le'))}{operation}"
            elif kind == "f" or operation in ("div", "rem"):
                operation = ("f" if kind == "f" else sign) + operation
            elif operation == "shr":
                operation = "ashr" if kind == "i" else "lshr"
            return self._emit(
                f"{operation} {self._typed(first, varying)}, {self._text(operands[1], varying)}"
            )
        if operation in ("select", "neg"):
            listed = ", ".join(self._typed(operand, varying) for operand in operands)
            return self._emit(f"{'fneg' if operation == 'neg' else operation} {listed}")
        if operation in ("convert", "bitcast"):
            cast = _conversion(first.dtype, dtype) if operation == "convert" else operation
            return self._emit(f"{cast} {self._typed(first, varying)} to {result}")
        texts = [self._text(operand, varying) for operand in operands]
        if operation in _INTRINSICS:
            arguments = [(result, text) for text in texts] + [("i1", "false")] * (operation == "clz")
            name = f"llvm.{_INTRINSICS[operation]}.{self._suffix(dtype, varying)}"
            return self._emit(self._call(result, name, arguments))
        return self._from_library(operation + "f" * (dtype.itemsize == 4), texts, dtype, varying)

    def _from_library(self, function: str, texts: list[str], dtype: np.dtype, varying: bool) -> str:
        self.library.add(function)
        scalar, vector, result = _scalar_type(dtype), self._type(dtype, True), "poison"
        if not varying:
            return self._emit(self._call(scalar, function, [(scalar, text) for text in texts]))
        for lane in range(self.width):
            arguments = [self._emit(f"extractelement {vector} {text}, i32 {lane}") for text in texts]
            one = self._from_library(function, arguments, dtype, False)
            result = self._emit(f"insertelement {vector} {result}, {scalar} {one}, i32 {lane}")
        return result

    def _cell(self, storage: Storage) -> str:
        return self._type(_in_memory(storage.dtype), storage.varying)

    def _alignment(self, storage: Storage) -> int:
        return min(64, storage.dtype.itemsize * (self.width if storage.varying else 1))

    def _address(self, storage: Storage, offset: Value) -> str:
        self._touched.add(storage)
        if not offset.varying:
            return self._emit(
                f"getelementptr inbounds {self._cell(storage)}, ptr %{storage.name}, i32 {offset.text}"
            )
        if storage.varying:
            lanes = ", ".join(f"i32 {lane}" for lane in range(self.width))
            offset = offset * self.width + Value(self, f"<{lanes}>", offset.dtype, True)
        cell = _scalar_type(_in_memory(storage.dtype))
        return self._emit(f"getelementptr {cell}, ptr %{storage.name}, {self._typed(offset, True)}")

    def _by_lane(self, address: str) -> list[tuple[str, str]]:
        return [(f"<{self.width} x ptr>", address), ("i32", "1"), (f"<{self.width} x i1>", "splat (i1 true)")]

    def load(self, storage: Storage, offset: Value) -> Value:
        dtype, address = _in_memory(storage.dtype), self._address(storage, offset)
        if offset.varying:
            vector, name = (
                self._type(dtype, True),
                f"llvm.masked.gather.{self._suffix(dtype, True)}.v{self.width}p0",
            )
            text = self._emit(
                self._call(vector, name, [*self._by_lane(address), (vector, "zeroinitializer")])
            )
        else:
            text = self._emit(f"load {self._cell(storage)}, ptr {address}, align {self._alignment(storage)}")
        value = Value(self, text, dtype, storage.varying or offset.varying)
        return value.differs(0) if storage.dtype == bool else value

    def store(self, storage: Storage, offset: Value, value: Value) -> None:
        value, address = value.to(_in_memory(storage.dtype)), self._address(storage, offset)
        cell, text = self._cell(storage), self._text(value, storage.varying)
        if offset.varying:
            name = f"llvm.masked.scatter.{self._suffix(value.dtype, True)}.v{self.width}p0"
            self._lines.append(self._call("void", name, [(cell, text), *self._by_lane(address)]))
        else:
            self._lines.append(f"store {cell} {text}, ptr {address}, align {self._alignment(storage)}")

    def _branch(self, condition: Value, otherwise: str) -> None:
        then = next(self._names)
        self._lines += [f"br i1 {condition.text}, label {then}, label {otherwise}", f"{then[1:]}:"]

    @contextlib.contextmanager
    def print_loop(self) -> Iterator[Callable[[Value], None]]:
        top, after = next(self._names), next(self._names)
        self._lines += [f"br label {top}", f"{top[1:]}:"]
        yield lambda condition: self._branch(condition, after)
        self._lines += [f"br label {top}", f"{after[1:]}:"]

    @contextlib.contextmanager
    def print_if(self, condition: Value) -> Iterator[None]:
        after = next(self._names)
        self._branch(condition, after)
        yield
        self._lines += [f"br label {after}", f"{after[1:]}:"]


def _in_memory(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.uint8) if dtype.kind == "b" else dtype
