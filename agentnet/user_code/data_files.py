"""Noticing the files that the user's code reads by itself, since its results depend on them."""

import hashlib
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from types import FrameType
from typing import Any

from agentnet.user_code.libraries import is_installed, is_own_namespace

# What the code did with a file. `HOLDS`: it may read on without opening it again. `STARTS` a
# program, which may write any. `SHARES` it with a C library, which may write it.
READS, HOLDS, WRITES, REMOVES, STARTS, SHARES = range(6)
_EVENTS = {
    "open": READS,
    "mmap.__new__": HOLDS,
    "os.rename": WRITES,
    "os.remove": REMOVES,
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"), STARTS),
    **dict.fromkeys(("sqlite3.connect", "ctypes.dlopen"), SHARES),
}
# The system's own files, and code, which is saved and hashed as text.
_SYSTEM = ("/proc/", "/sys/", "/etc/", "/dev/")
_CODE = (".py", ".pyc")
# What these read is theirs, whoever called them.
_READ_FOR_THEMSELVES = ("agentnet", "importlib", "_frozen_importlib", "numba")
# Libraries open these formats in C, where Python cannot see it.
_READ_IN_C = re.compile(
    rb"""["']([^"'\n]*\.(?:h5|hdf5?|nc4?|mat|parquet|feather|arrow|duckdb|onnx|pth?|safetensors"""
    rb"""|tflite|xml|urdf))["']"""
)
_ONLY_AS_A_SCRIPT = re.compile(rb"^(?:if __name__|def main\b).*\n(?:[ \t].*\n?|\r?\n)*", re.M)
_MAY_WRITE = re.compile(rb"""["'](?:w-?|a|x|r\+)["']|\b(?:to_|write|save|export)\w*\(""")

# A use, a path, and for a read the file's version or, from another host, its digest.
Use = tuple[int, str, str]


class DataFiles:
    """The files that a run depends on, from the uses that all its processes report."""

    def __init__(self) -> None:
        # The SHA-256 of each, as it was first read.
        self.digests: dict[str, str] = {}
        self._held, self._changed = set[str](), set[str]()
        self._written, self._shared = set[str](), set[str]()
        self._moved: dict[str, str] = {}
        self._starts_programs = False
        # The run's own, with a separator at its end.
        self.folders: tuple[str, ...] = ()

    def take(self, use: int, path: str, version: str = "") -> None:
        if use == STARTS:
            self._starts_programs = True
        elif use in (WRITES, REMOVES):
            self.digests.pop(path, None)
            self._changed.discard(path)
            (self._written.add if use == WRITES else self._written.discard)(path)
        elif path not in self._written and not path.startswith(self.folders):
            if use != READS:
                self._held.add(path)
            if use == SHARES:
                self._shared.add(path)
            is_current = version in ("", _version(path))
            if digest := _digest(path) if is_current else version:
                self.expect({path: digest})

    def expect(self, digests: Mapping[str, str]) -> None:
        for path, digest in digests.items():
            then = self._moved.get(path, digest)
            if then != digest or self.digests.setdefault(path, digest) != digest:
                self._changed.add(path)

    def began_with(self, digests: Mapping[str, str], folder: str) -> None:
        """Those of a run that is resumed, and the working folder that their names started from."""
        now, self.digests = self.digests, dict(digests)
        self._moved = {os.path.abspath(os.path.relpath(it, folder)): digests[it] for it in digests}
        self.expect(now)

    def add_named(self, sources: Iterable[tuple[str, bytes]], given: Iterable[str]) -> None:
        """Those that a C library may open: named in the code's text, or `given` to it."""
        paths, may_write = {os.path.abspath(it) for it in given if os.path.isfile(it)}, False
        for origin, text in sources:
            names, writes = _named_in(text)
            may_write |= writes
            for folder in {Path(origin).parent, Path.cwd()} if names else ():
                paths.update(str(path) for name in names for path in _matches(folder, name))
        for path in sorted(paths - self.digests.keys()):
            if _may_be_data(path):
                self.take(SHARES if may_write else HOLDS, path)

    def first_changed(self) -> str | None:
        """One of which the run may have met two versions. What its own code makes is no input."""
        held = {path: self.digests[path] for path in self._held if path in self.digests}
        self._changed.update(changed_files(held))
        for path in self._changed & (self._changed if self._starts_programs else self._shared):
            self.take(WRITES, path)
        return min(self._changed, default=None)


class _Watch:
    """Tells `report` of each use by the code in this thread, or in one that starts after it."""

    def __init__(self, report: Callable[[int, str, str], object], files: DataFiles | None) -> None:
        self._report, self.files = report, files
        self.thread, self.older = threading.current_thread(), set(threading.enumerate())
        self._reported: dict[str, tuple[int, str]] = {}
        self._opened = ""

    def see(self, event: str, arguments: tuple[Any, ...]) -> None:
        use = _EVENTS[event]
        # A file is mapped into memory by its descriptor, just after it is opened.
        name = self._opened if use in (HOLDS, STARTS) else arguments[event == "os.rename"]
        if not isinstance(name, str | bytes | os.PathLike):
            return
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT):
            use = WRITES
        self._opened = path = os.path.abspath(os.fsdecode(name))
        seen = (use, _version(path) if use in (READS, HOLDS) else "")
        if self._reported.get(path) != seen and (use == STARTS or _may_be_data(path)):
            self._reported[path] = seen
            self._report(use, path, seen[1])
        if use == REMOVES:
            self._reported.pop(path, None)


_watches: list[_Watch] = []


@contextmanager
def watching_files() -> Iterator[None]:
    """In the coordinator, where `watched_files` then gives what is found."""
    files = DataFiles()
    watch = _start(_Watch(files.take, files))
    try:
        yield
    finally:
        _watches.remove(watch)


def watched_files() -> DataFiles | None:
    here = threading.current_thread()
    return next((it.files for it in reversed(_watches) if it.thread is here), None)


def report_uses(uses: list[Use], *, hashed: bool) -> None:
    """In an agent process, add each to `uses`. Another host's files are `hashed` there."""

    def report(use: int, path: str, version: str) -> None:
        uses.append((use, path, _digest(path) if hashed and use < WRITES else version))

    _start(_Watch(report, None))


def changed_files(digests: Mapping[str, str]) -> list[str]:
    """A file that is not there is left for the code to miss, or to find in another place."""
    return [path for path, then in digests.items() if _digest(path) not in ("", then)]


def _start(watch: _Watch) -> _Watch:
    _install_hook()
    _watches.append(watch)
    return watch


@cache
def _install_hook() -> None:
    """An audit hook cannot be removed, so there is one, from the first run with users' code."""
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS and _watches and _is_for_the_user(sys._getframe().f_back):
        here = threading.current_thread()
        own = [it for it in _watches if it.thread is here][-1:]
        for watch in own or [it for it in _watches if here not in it.older]:
            watch.see(event, arguments)


def _is_for_the_user(frame: FrameType | None) -> bool:
    while frame:
        if str(frame.f_globals.get("__name__")).partition(".")[0] in _READ_FOR_THEMSELVES:
            return False
        if is_own_namespace(frame.f_globals):
            return True
        frame = frame.f_back
    return False


def _may_be_data(path: str) -> bool:
    is_ours = path.startswith(_SYSTEM) and not path.startswith("/dev/shm/")
    return not (is_ours or path.endswith(_CODE) or is_installed(Path(path)))


@lru_cache(maxsize=256)
def _named_in(text: bytes) -> tuple[list[str], bool]:
    """Patterns for files' names, and whether the code may write such a file."""
    text = _ONLY_AS_A_SCRIPT.sub(b"", text)
    names = [re.sub(rb"(\{[^}]*\}|%\w+|\*)+", b"*", it) for it in _READ_IN_C.findall(text)]
    return list(map(os.fsdecode, names)), bool(_MAY_WRITE.search(text))


def _matches(folder: Path, name: str) -> list[Path]:
    """The code may well join the name to a folder."""
    path = folder / os.path.expanduser(name)
    nearby = (folder.glob(f"{inside}{path.name}") for inside in ("", "*/"))
    return [*path.parent.glob(path.name)] or [it for found in nearby for it in found]


def _version(path: str) -> str:
    try:
        facts = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{facts.st_ino} {facts.st_size} {facts.st_ctime_ns}"


def _digest(path: str) -> str:
    """Nothing, for what is no readable file."""
    return _digest_of_version(path, _version(path)) if os.path.isfile(path) else ""


@lru_cache(maxsize=1024)
def _digest_of_version(path: str, _version: str) -> str:
    """A sweep asks for each run, and the file may be large."""
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
