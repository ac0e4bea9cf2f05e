"""Compiled code on disk. A cache that is damaged, full or read-only only costs a compilation."""

import hashlib
import inspect
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import llvmlite
import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

_DIGEST_SIZE = 32
_PACKAGE = str(Path(__file__).parents[1])
# These decide how every function is compiled.
_TOOLS = ("compiler.py", "groups.py", "simd_lowering.py", "simd_math.py", "inlining.py")


class CheckedCache(NullCache):  # type: ignore[misc]
    """A file for each function and signature, named by all that decides its machine code.

    Numba's own cache misses an edit to a callee, and loads a damaged file into the process.
    """

    def __init__(self, fingerprint: str) -> None:
        self._fingerprint = fingerprint

    def _path(self, signature: Any, codegen: Any) -> Path:
        home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        target = (codegen.magic_tuple(), sys.version, numba.__version__, llvmlite.__version__)
        _, processor, _ = codegen.magic_tuple()
        folder = Path(home, "agentnet", f"{processor}-{_digest(repr(target))[:12]}")
        return folder / _digest(f"{self._fingerprint}{signature}")[:32]

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            path = self._path(signature, context.codegen())
            stored = path.read_bytes()
        except (OSError, RuntimeError):
            return None
        if stored[:_DIGEST_SIZE] != _seal(path, stored[_DIGEST_SIZE:]):
            return None
        # Not `context.refresh()`, which imports all that Numba can compile, and SciPy's LAPACK.
        rtsys.initialize(context)
        # Numba's format for its machine code, which is trusted as that code is.
        return CompileResult._rebuild(context, *pickle.loads(stored[_DIGEST_SIZE:]))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            return
        code = serialize.dumps(compiled._reduce())
        with suppress(OSError, RuntimeError):
            path = self._path(signature, compiled.codegen)
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                Path(folder, "new").write_bytes(_seal(path, code) + code)
                Path(folder, "new").replace(path)


def _seal(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@cache
def _file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def fingerprint(function: Callable[..., Any]) -> str:
    """Covers the text of `function` and of all that it calls, and the constants that they read."""
    parts = {_file_digest(str(Path(__file__).with_name(tool))) for tool in _TOOLS}
    seen: set[int] = set()
    waiting: list[Any] = [function]
    while waiting:
        if id(value := waiting.pop()) in seen:
            continue
        seen.add(id(value))
        home = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
        if (file := getattr(home, "__file__", None) or "").startswith(_PACKAGE):
            parts.add(_file_digest(file))
        elif inspect.isfunction(value) and hasattr(value, "source"):
            parts.add(value.source)
        else:
            continue
        for name, read in _reads(value):
            if isinstance(read, int | float | str | tuple):
                parts.add(f"{name}={read!r}")
            elif inspect.isfunction(read) or isinstance(read, type | ModuleType):
                waiting.append(read)
    return _digest(repr([function.__qualname__, sorted(parts)]))


def _reads(function: Any) -> Iterator[tuple[str, Any]]:
    if not inspect.isfunction(function):
        return
    for name in _names(function.__code__):
        if name in function.__globals__:
            yield name, function.__globals__[name]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        yield name, cell.cell_contents


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
