"""Importing the user's modules from text that is read once, so that what runs is what is saved."""

import ast
import builtins
import hashlib
import importlib.util
import linecache
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from itertools import takewhile
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from agentnet.errors import InputError
from agentnet.user_code.libraries import is_own_file, is_own_module


class SourceFile(NamedTuple):
    # What the module sees as `__file__`, so that it finds data beside it.
    origin: str
    text: bytes


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.by_folder: dict[Path, Codebase] = {}
        # The files whose top level is being run.
        self.loading: list[str] = []


_here = _ThisThread()
_imports = threading.RLock()
# A module may itself wait for a thread that imports.
_SECONDS_FOR_ANOTHER_THREAD = 30


@contextmanager
def _exclusively() -> Iterator[None]:
    """Runs in several threads share `sys.modules`."""
    had = _imports.acquire(timeout=_SECONDS_FOR_ANOTHER_THREAD)
    try:
        yield
    finally:
        if had:
            _imports.release()


class Codebase(Loader):
    """The modules of one folder, and those of the user's own that they import from anywhere.

    While it is in use, its modules stand in `sys.modules` in place of any of the same names. Each
    of their `import` statements puts it in use, so two folders can each have a utils.py.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # By the path that spells each module's name, such as "models/linear.py".
        self.sources: dict[str, SourceFile] = {}
        # Set once the sources have been saved or sent, after which none can be added.
        self.sealed = False
        self._modules: dict[str, ModuleType] = {}
        self._entries: dict[str, ModuleType] = {}
        self._hidden: dict[str, ModuleType] = {}
        # What it adds to `sys.path`, at either end.
        self._ahead: list[str] = []
        self._behind = [str(folder)]
        self._outer_path: list[str] = []
        self._scanned: set[str] = set()
        self._builtins = vars(builtins) | {"__import__": self._import}

    @_exclusively()
    def run(self, file: str) -> ModuleType:
        """The module of a file that a config names, under a name that shadows no other."""
        self.use()
        if file not in self._entries:
            if file not in self.sources:
                path = self.folder / file
                self.sources[file] = SourceFile(str(path), path.read_bytes())
            if "/" in file:
                self._entries[file] = importlib.import_module(module_name(file))
            else:
                origin, text = self.sources[file]
                digest = hashlib.sha256(bytes(Path(origin)) + text).hexdigest()
                spec = self._spec(f"_agentnet_user_{digest[:16]}", file)
                module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
                self.exec_module(module)
                self._entries[file] = module
            self._add_later_imports()
        return self._entries[file]

    def use(self) -> None:
        global _in_use
        if _in_use is self:
            return
        _set_aside()
        _in_use = self
        self._outer_path = list(sys.path)
        sys.path[:] = [*self._ahead, *sys.path, *self._behind]
        sys.meta_path.insert(0, self)
        names = {*self.sources, *(path.name for path in self.folder.glob("*"))}
        for name in {*self._modules, *map(module_name, names)}:
            self._hide(name)
        sys.modules.update(self._modules)

    def _leave(self) -> None:
        sys.meta_path.remove(self)
        self._ahead = self._added_ahead()
        self._behind = [it for it in sys.path if it not in (*self._outer_path, *self._ahead)]
        sys.path[:] = self._outer_path
        for name in self._modules:
            sys.modules.pop(name, None)
        sys.modules.update(self._hidden)
        self._hidden = {}

    def _added_ahead(self) -> list[str]:
        """What the code has put at the front of `sys.path`, even if that was on it already."""
        first = self._outer_path[:1]
        return list(takewhile(lambda entry: entry not in first, sys.path))

    def _hide(self, name: str) -> None:
        """Put away the caller's own import of this module or package: it may be out of date."""
        top = name.partition(".")[0]
        module = sys.modules.get(top)
        if top != "__main__" and module is not self._modules.get(top) and is_own_module(module):
            for key in [key for key in list(sys.modules) if key.partition(".")[0] == top]:
                self._hidden[key] = sys.modules.pop(key)

    @_exclusively()
    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        self.use()
        if not level:
            self._hide(name)
        return builtins.__import__(name, globals, locals, fromlist, level)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for file in (f"{stem}/__init__.py", f"{stem}.py"):
            # A config may name a file that is called like a library, such as random.py.
            if file in self.sources and (path is not None or not _installed(_find(name, None))):
                return self._spec(name, file)
        spec = self._on_disk(name, path)
        if spec and spec.origin and is_own_file(spec.origin):
            if self.sealed and Path(spec.origin).is_relative_to(self.folder):
                raise ImportError(
                    f"{name} is imported by a name that is computed during the run, so it was "
                    "not saved with the rest of your code. Import it at the top of your file"
                )
            file = f"{stem}/__init__.py" if spec.submodule_search_locations else f"{stem}.py"
            self.sources[file] = SourceFile(spec.origin, Path(spec.origin).read_bytes())
            return self._spec(name, file)
        if spec is None or spec.origin is None:
            # A package with no __init__.py must come and go with the modules in it.
            places = list(spec.submodule_search_locations or []) if spec else []
            saved = any(file.startswith(f"{stem}/") for file in self.sources)
            if saved or (places and all(is_own_file(f"{place}/_.py") for place in places)):
                spec = ModuleSpec(name, self, is_package=True)
                spec.submodule_search_locations = places
        return spec

    def _on_disk(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """An installed module comes first, then as if the folder were a script's."""
        spec = _find(name, path)
        if path is None and not _installed(spec):
            near = PathFinder.find_spec(name, [*self._added_ahead(), str(self.folder)])
            if near and (near.origin or not spec):
                return near
        return spec

    def _spec(self, name: str, file: str) -> ModuleSpec:
        origin = self.sources[file].origin
        spec = ModuleSpec(name, self, origin=origin, loader_state=file)
        spec.has_location = True
        if file.endswith("/__init__.py"):
            spec.submodule_search_locations = [str(Path(origin).parent)]
        return spec

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        name, file = module.__spec__.name, module.__spec__.loader_state
        if file is not None:
            vars(module)["__builtins__"] = self._builtins
            source = self.sources[file]
            _here.loading.append(file)
            try:
                exec(_compiled(source.text, _name_in_tracebacks(source)), vars(module))
            finally:
                _here.loading.pop()
        if not name.startswith("_agentnet_user_"):
            self._modules[name] = module

    def get_resource_reader(self, name: str) -> Any:
        """For `importlib.resources`."""
        origin = str(self._modules[name].__file__)
        return SourceFileLoader(name, origin).get_resource_reader(name)

    def _add_later_imports(self) -> None:
        """Read, without running them, the modules that functions import when they are called."""
        while not self.sealed and (unread := self.sources.keys() - self._scanned):
            for file in sorted(unread):
                self._scanned.add(file)
                for name in _imported_by(file, self.sources[file].text):
                    path, parts = None, name.split(".")
                    if parts[0] in sys.modules and not is_own_module(sys.modules[parts[0]]):
                        continue
                    for depth in range(1, len(parts) + 1):
                        spec = self.find_spec(".".join(parts[:depth]), path)
                        if not spec or spec.loader is not self:
                            break
                        if (path := spec.submodule_search_locations) is None:
                            break


_in_use: Codebase | None = None


def codebase_of(folder: Path, sources: dict[str, SourceFile] | None = None) -> Codebase:
    """The one that files of `folder` share. With `sources`, it runs those texts and no others."""
    codebase = _here.by_folder.get(folder)
    if codebase is None or any(
        codebase.sources.get(file, source).text != source.text
        for file, source in (sources or {}).items()
    ):
        importlib.invalidate_caches()
        codebase = _here.by_folder[folder] = Codebase(folder)
    codebase.sources = (sources or {}) | codebase.sources
    return codebase


@_exclusively()
def forget_loaded() -> None:
    """Make files load afresh, so that a run never sees another's module-level state."""
    if _here.loading:
        raise InputError(
            f"{_here.loading[-1]} starts a run whenever it is loaded. Put that under "
            '`if __name__ == "__main__":`'
        )
    _set_aside()
    _here.by_folder.clear()


@contextmanager
def fresh_modules() -> Iterator[None]:
    """Leave `sys.modules` and `sys.path` as the caller had them."""
    forget_loaded()
    try:
        yield
    finally:
        forget_loaded()


@contextmanager
def aside(codebase: Codebase) -> Iterator[None]:
    """Use a codebase for a moment."""
    with _exclusively():
        before = _in_use
        codebase.use()
        try:
            yield
        finally:
            _set_aside()
            if before:
                before.use()


def _set_aside() -> None:
    global _in_use
    if _in_use:
        _in_use._leave()
    _in_use = None


def module_name(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _find(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    finders = [it for it in sys.meta_path if not isinstance(it, Codebase)]
    return next(filter(None, (finder.find_spec(name, path) for finder in finders)), None)


def _installed(spec: ModuleSpec | None) -> bool:
    return bool(spec and spec.origin and not is_own_file(spec.origin))


@lru_cache(maxsize=256)
def _compiled(text: bytes, name: str) -> CodeType:
    return compile(text, name, "exec")


@lru_cache(maxsize=256)
def _imported_by(file: str, text: bytes) -> tuple[str, ...]:
    return tuple(_import_names(file, text))


def _import_names(file: str, text: bytes) -> Iterator[str]:
    """What its import statements name, and its calls of `import_module` with a fixed name."""
    package = ".".join(file.split("/")[:-1])
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(text)):
            match node:
                case ast.Import(names):
                    yield from (alias.name for alias in names)
                case ast.ImportFrom(module, names, level):
                    with suppress(ImportError):
                        base = importlib.util.resolve_name("." * level + (module or ""), package)
                        yield from (f"{base}.{alias.name}" for alias in names)
                case ast.Call(
                    ast.Name("import_module" | "__import__") | ast.Attribute(_, "import_module"),
                    [ast.Constant(str(name)), *_],
                ) if not name.startswith("."):
                    yield name


def _name_in_tracebacks(source: SourceFile) -> str:
    """Tracebacks and debuggers must show the text that runs, even if the file has changed."""
    with suppress(OSError):
        if Path(source.origin).read_bytes() == source.text:
            linecache.checkcache(source.origin)
            return source.origin
    name = f"{source.origin} (as saved)"
    lines = importlib.util.decode_source(source.text).splitlines(keepends=True)
    linecache.cache[name] = (len(source.text), None, lines, name)
    return name
