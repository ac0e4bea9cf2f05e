"""Finding, in the text of users' code, a result that comes from a clock or the like.

A trial of a few rounds misses code that reads one later, or that waits for a minute to pass. Timing
that only reaches a log is harmless, so values are followed from name to name.
"""

import ast
import linecache
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

from agentnet.user_code.libraries import is_own_namespace
from agentnet.user_code.variables import Variables

_CLOCKS = re.compile(
    r"time\.(time|monotonic|perf_counter|process_time|thread_time|clock_gettime)(_ns)?"
    r"|timeit\.default_timer|.*\b(date|datetime|Timestamp)\.(now|utcnow|today)"
    r"|os\.(urandom|getpid)|secrets\.rand\w+|random\.SystemRandom"
)
_UNLESS_SEEDED = re.compile(r"(.*\.)?random\.(default_rng|RandomState|Random|SeedSequence)")
_MAY_HAVE_ONE = re.compile(
    r"\b(time|timeit|datetime|Timestamp|os|secrets|hash)\b|Random|_rng|SeedSeq"
)
# The members of a class whose results the run uses.
_MEMBERS = (
    *("__call__", "init", "init_edge", "publish", "publish_to", "receive", "update", "perturb"),
    *("direction", "mean_direction", "sample", "prox", "proximal_step", "coupling"),
    *("best_response", "act", "learn"),
)
# A time that is made into text names a file, or goes to a log.
_TO_TEXT = ("str", "repr", "format", "strftime", "isoformat", "hex")


def unrepeatable_source(targets: list[Any]) -> str:
    """Such as `time.time() in model.py, line 7`, if the results of `targets` depend on one."""
    functions = [it for it in Variables(targets).functions if is_own_namespace(it.__globals__)]
    members = (getattr(type(it), name, None) for it in targets for name in _MEMBERS)
    entries = {_place(it) for it in (*targets, *members) if isinstance(it, FunctionType)}
    texts = {file: "".join(linecache.getlines(file)) for file, _ in map(_place, functions)}
    if not any(map(_MAY_HAVE_ONE.search, texts.values())):
        return ""
    reached, sources = set(map(_place, functions)), dict[str, str]()
    scopes = [it for file, text in texts.items() for it in _scopes(file, text, reached, sources)]
    known = -1
    while known < (known := len(sources)):
        for scope in scopes:
            scope.follow()
    return next((it.result for it in scopes if it.result and it.place in entries), "")


def _place(function: FunctionType) -> tuple[str, int]:
    return function.__code__.co_filename, function.__code__.co_firstlineno


def _scopes(
    file: str, text: str, reached: set[tuple[str, int]], sources: dict[str, str]
) -> Iterator["_Scope"]:
    try:
        tree = ast.parse(text)
    except SyntaxError:  # a notebook's cell may have magics
        return
    imports: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            origin = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imports |= {it.asname or it.name: origin + it.name for it in node.names}
    constants = [it for it in tree.body if isinstance(it, ast.Assign | ast.AnnAssign)]
    yield _Scope((file, 0), "", constants, set(), imports, sources)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            place = (file, min([node.lineno, *(it.lineno for it in node.decorator_list)]))
            if place in reached:
                yield _Scope(place, node.name, node.body, _locals(node), imports, sources)


def _locals(function: ast.FunctionDef) -> set[str]:
    nodes = list(ast.walk(function))
    stored = {it.id for it in nodes if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Store)}
    shared = {name for it in nodes if isinstance(it, ast.Global) for name in it.names}
    return (stored | {it.arg for it in nodes if isinstance(it, ast.arg)}) - shared


class _Scope:
    """One function. `sources` has, for each name that any of them has reached, where from."""

    def __init__(
        self,
        place: tuple[str, int],
        name: str,
        body: Iterable[ast.stmt],
        own: set[str],
        imports: dict[str, str],
        sources: dict[str, str],
    ) -> None:
        self.place, self._name, self._body, self._own = place, name, body, own
        self._imports, self._sources = imports, sources
        self.result = ""

    def follow(self) -> None:
        for statement in self._body:
            self._visit(statement, "")

    def _visit(self, node: ast.AST, condition: str) -> None:
        """`condition` is the source that decides whether this runs, if one does."""
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                self._assign(target, node.value, condition)
        elif isinstance(node, ast.Return) and node.value:
            self.result = self.result or condition or self._source(node.value)
            # Its caller may want only another part than the time that it took.
            if self.result and not isinstance(node.value, ast.Tuple | ast.Dict):
                self._sources.setdefault(self._name, self.result)
                self._sources.setdefault(f".{self._name}", self.result)
        elif isinstance(node, ast.If | ast.While | ast.For):
            tests = [node.iter if isinstance(node, ast.For) else node.test]
            if not isinstance(node, ast.If):
                choices = (it for it in ast.walk(node) if isinstance(it, ast.If))
                tests += [it.test for it in choices if _breaks(it)]
            condition = condition or self._first(tests)
            # `if rng is None: rng = default_rng()` is for other callers.
            if isinstance(node, ast.If):
                kept = [it for it in node.body if not _is_a_default(it, node.test)]
                node = ast.Module(kept + node.orelse, [])
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr | ast.FunctionDef):
                self._visit(child, condition)

    def _assign(self, target: ast.expr, value: ast.expr, condition: str) -> None:
        if isinstance(target, ast.Tuple):
            values = value.elts if isinstance(value, ast.Tuple) else [value] * len(target.elts)
            for part, given in zip(target.elts, values, strict=False):
                self._assign(part, given, condition)
        elif isinstance(target, ast.Subscript) and not self._key(target):
            self._assign(target.value, value, condition)
        elif (source := condition or self._source(value)) and (key := self._key(target)):
            self._sources.setdefault(key, source)

    def _key(self, node: ast.AST) -> str:
        """Attributes, and entries under a fixed word, go by that word, whoever holds them."""
        if isinstance(node, ast.Name):
            return f"{self.place} {node.id}" if node.id in self._own else node.id
        if isinstance(node, ast.Attribute):
            return "." * (ast.unparse(node.value) not in self._imports) + node.attr
        word = getattr(node.slice, "value", None) if isinstance(node, ast.Subscript) else None
        return f".{word}" if isinstance(word, str) else ""

    def _first(self, nodes: Iterable[ast.AST]) -> str:
        return next(filter(None, map(self._source, nodes)), "")

    def _source(self, node: ast.AST) -> str:
        if isinstance(node, ast.JoinedStr):
            return ""
        if isinstance(node, ast.BoolOp | ast.IfExp):
            parts = ast.iter_child_nodes(node)
            return self._first(it for it in parts if not self._is_unseeded(it))
        if isinstance(node, ast.Call):
            name = self._called(node)
            # Each process hashes text in its own way.
            of_text = any(map(_is_text, ast.walk(node)))
            if _CLOCKS.fullmatch(name) or self._is_unseeded(node) or (name == "hash" and of_text):
                file = Path(self.place[0]).name
                return f"{ast.unparse(node.func)}() in {file}, line {node.lineno}"
            if name.rpartition(".")[2] in _TO_TEXT:
                return ""
        return self._sources.get(self._key(node)) or self._first(ast.iter_child_nodes(node))

    def _called(self, call: ast.Call) -> str:
        first, dot, rest = ast.unparse(call.func).partition(".")
        return "" if first in self._own else self._imports.get(first, first) + dot + rest

    def _is_unseeded(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Call) or node.args or node.keywords:
            return False
        return bool(_UNLESS_SEEDED.fullmatch(self._called(node)))


def _breaks(node: ast.AST) -> bool:
    return any(isinstance(it, ast.Break) for it in ast.iter_child_nodes(node))


def _is_a_default(statement: ast.stmt, test: ast.expr) -> bool:
    unset = re.fullmatch(r"(\w+) is None", ast.unparse(test))
    return bool(unset and ast.unparse(statement).startswith(f"{unset[1]} = "))


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)
