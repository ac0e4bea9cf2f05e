"""Finding, in the text of users' code, a result that comes from a clock, a set's order or the like.

A trial of a few rounds in one process misses code that reads a clock later, or that loops over a
set of text. Timing that only reaches a log is harmless, so values are followed from name to name.
"""

import ast
import inspect
import linecache
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, is_dataclass
from functools import lru_cache
from pathlib import Path
from types import FunctionType
from typing import Any

from agentnet.user_code.libraries import is_own_namespace
from agentnet.user_code.text_sets import TextSets, word_of
from agentnet.user_code.variables import Variables

_CLOCKS = re.compile(
    r"time\.(time|monotonic|perf_counter|process_time|thread_time|clock_gettime)(_ns)?"
    r"|timeit\.default_timer|.*\b(date|datetime|Timestamp)\.(now|utcnow|today)"
)
_BY_CHANCE = re.compile(r"os\.(urandom|getpid)|secrets\.rand\w+|random\.SystemRandom")
_UNLESS_SEEDED = re.compile(r"(.*\.)?random\.(default_rng|RandomState|Random|SeedSequence)")
_MAY_HAVE_ONE = re.compile(
    r"\b(time|timeit|datetime|Timestamp|os|secrets|hash|(frozen)?set|keys)\b"
    r"|(Random\w*|_rng|SeedSequence)\(\)|\{([^:{}]+\}|.* for )"
)
_OF_SEEDS = re.compile(r"seed|rng|random_state|\bNone\b", re.I)
_ORDER = "the order of a set of text"
# The members of a class whose results the run uses.
_MEMBERS = (
    *("__call__", "init", "init_edge", "publish", "publish_to", "receive", "update", "perturb"),
    *("direction", "mean_direction", "sample", "prox", "proximal_step", "coupling"),
    *("best_response", "act", "learn", "initial", "solution", "step", "reset"),
)
# These return state by name, which is followed to where it is read.
_OF_STATE = ("init", "init_edge", "receive", "update")
# A time that is made into text names a file, or goes to a log.
_TO_TEXT = ("str", "repr", "format", "strftime", "isoformat", "hex")
_IN_ORDER = ("list", "tuple", "enumerate", "zip", "iter", "map", "fromiter", "fromkeys", "extend")
_IN_ANY_ORDER = ("sorted", "sort", "unique", "isin", "len", "set", "any", "all", "min", "max")
_ADD_TO = ("append", "extend", "insert")

Place = tuple[str, int]


class Unrepeatable:
    """What differs from run to run in the code that `targets` reach. It may have `only_sets`."""

    def __init__(self, targets: list[Any], *, only_sets: bool = False) -> None:
        # For each name that such a value has reached, where it came from.
        self.sources: dict[str, str] = {}
        self.clocks: set[str] = set()
        self.only_sets = only_sets
        # Such as `time.time() in model.py, line 7`, if the run's results depend on one.
        self.source = ""
        variables = Variables(targets)
        functions = [it for it in variables.functions if is_own_namespace(it.__globals__)]
        spaces = {it.__code__.co_filename: it.__globals__ for it in functions}
        texts = {file: "".join(linecache.getlines(file)) for file in spaces}
        if not any(map(_MAY_HAVE_ONE.search, texts.values())):
            return
        trees = {file: _parsed(text) for file, text in texts.items()}
        values = [(it.name, it.value) for it in variables.all]
        values += [entry for space in spaces.values() for entry in space.items()]
        self.sets = TextSets(trees.values(), values)
        reached = set(map(_place, functions))
        scopes = [it for file in trees for it in self._scopes(file, trees, spaces[file], reached)]
        known = -1
        while known < (known := len(self.sources)):
            for scope in scopes:
                scope.follow()
        kinds = [it if isinstance(it, type) else type(it) for it in targets]
        members = (getattr(it, name, None) for it in kinds for name in _MEMBERS)
        entries = {_place(it) for it in (*targets, *members) if isinstance(it, FunctionType)}
        results = (it.result for it in scopes if it.place in entries)
        self.source = next(filter(None, results), self.sources.get(".theta", ""))

    @property
    def refusal(self) -> str:
        ordered = self.source.startswith(_ORDER)
        advice = "Put it in `sorted`" if ordered else "Draw from `rng`, and count time in rounds"
        return self.source and (
            f"gives results that depend on {self.source}, so runs would differ between "
            f"placements and after a resume. {advice}"
        )

    @property
    def timings(self) -> set[str]:
        """The attributes, entries and functions that give a time."""
        timed = (key for key, source in self.sources.items() if source in self.clocks)
        return {key[1:] for key in timed if key.startswith(".")}

    def _scopes(
        self, file: str, trees: dict[str, ast.Module], space: dict[str, Any], reached: set[Place]
    ) -> Iterator["_Scope"]:
        imports, functions = _outline(tree := trees[file])
        constants = [it for it in tree.body if isinstance(it, ast.Assign | ast.AnnAssign | ast.For)]
        yield _Scope((file, 0), "", constants, set(), imports, space, self)
        for line, node, own in functions:
            if (place := (file, line)) in reached:
                yield _Scope(place, node.name, node.body, own, imports, space, self)


def _place(function: FunctionType) -> Place:
    return function.__code__.co_filename, function.__code__.co_firstlineno


@lru_cache(maxsize=256)
def _parsed(text: str) -> ast.Module:
    with suppress(SyntaxError):  # a notebook's cell may have magics
        return ast.parse(text)
    return ast.Module([], [])


@lru_cache(maxsize=256)
def _outline(tree: ast.Module) -> tuple[dict[str, str], list[tuple[int, Any, set[str]]]]:
    """What its names were imported as; and its functions, each with its first line and locals."""
    imports, functions = dict[str, str](), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            origin = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imports |= {it.asname or it.name: origin + it.name for it in node.names}
        elif isinstance(node, ast.FunctionDef):
            line = min([node.lineno, *(it.lineno for it in node.decorator_list)])
            functions.append((line, node, _locals(node)))
    return imports, functions


def _locals(function: ast.FunctionDef) -> set[str]:
    nodes = list(ast.walk(function))
    stored = {it.id for it in nodes if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Store)}
    shared = {name for it in nodes if isinstance(it, ast.Global) for name in it.names}
    return (stored | {it.arg for it in nodes if isinstance(it, ast.arg)}) - shared


@dataclass
class _Scope:
    """One function. Its own variables are followed line by line, and all others as a whole."""

    place: Place
    name: str
    body: Iterable[ast.stmt]
    own: set[str]
    imports: dict[str, str]
    space: dict[str, Any]
    found: Unrepeatable
    result: str = ""
    _held: dict[str, str] = field(default_factory=dict)
    # Whether an unseeded generator here is for other callers, or is seeded later.
    _excused: bool = False
    # The variable that is being assigned to.
    _becomes: str = ""

    def follow(self) -> None:
        self._held = {}
        self._excused = any(word_of(it) == "seed" for it in _calls(self.body))
        self._visit_all(self.body, "")

    def _visit_all(self, nodes: Iterable[ast.AST], condition: str) -> None:
        """`condition` is the source that decides whether they run, if one does."""
        for node in nodes:
            self._visit(node, condition)

    def _visit(self, node: ast.AST, condition: str) -> None:
        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    self._assign(target, value, condition)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, value, condition)
            case ast.AugAssign(target, _, value):
                self._assign(target, value, condition or self._source(target))
            case ast.Expr(ast.Call(ast.Attribute(target, word), [*_, value])) if word in _ADD_TO:
                self._assign(target, value, condition or self._source(node))
            case ast.Expr(ast.Call(ast.Attribute(target, "sort"))):
                self._held.pop(self._key(target), None)
            case ast.Return(ast.expr() as value):
                self._return(value, condition)
            case ast.If(test, body, orelse):
                excused = self._excused
                self._excused |= bool(_OF_SEEDS.search(ast.unparse(test)))
                self._branches([body, orelse], condition or self._source(test))
                self._excused = excused
            case ast.For() | ast.While():
                # Twice, since a line may use what a later one left.
                self._loop(node, condition)
                self._loop(node, condition)
            case ast.Try(body, handlers, orelse, finalbody):
                self._branches([body + orelse, handlers], condition)
                self._visit_all(finalbody, condition)
            case ast.Match(subject, cases):
                self._branches([[], *([it] for it in cases)], condition or self._source(subject))
            case ast.With(_, body) | ast.ExceptHandler(_, _, body) | ast.match_case(_, _, body):
                self._visit_all(body, condition)

    def _branches(self, branches: list[Any], condition: str) -> None:
        before, after = self._held, dict[str, str]()
        for branch in branches:
            self._held = dict(before)
            self._visit_all(branch, condition)
            after |= self._held
        self._held = after

    def _loop(self, loop: ast.For | ast.While, condition: str) -> None:
        ends = [it.test for it in ast.walk(loop) if isinstance(it, ast.If) and _breaks(it)]
        if isinstance(loop, ast.While):
            condition = condition or self._first([loop.test, *ends])
        else:
            order = "" if _by_member(loop) else self._order(loop.iter)
            condition = condition or order or self._first([loop.iter, *ends])
            for name in (it for it in ast.walk(loop.target) if isinstance(it, ast.Name)):
                self._keep(name, condition)
        self._branches([loop.body + loop.orelse, []], condition)

    def _return(self, value: ast.expr, condition: str) -> None:
        source = condition or self._source(value)
        entries = [it for _, it in self._entries(value) if self.name not in _OF_STATE]
        self.result = self.result or source or self._first(entries)
        # Its caller may want only another part than the time that it took.
        parts = enumerate(value.elts) if isinstance(value, ast.Tuple) and not condition else ()
        sources = {f"{self.name} {at}": self._source(it) for at, it in parts}
        for key, it in (sources or {self.name: source, f".{self.name}": source}).items():
            self._share(key, it)

    def _assign(self, target: ast.expr, value: ast.expr, condition: str) -> None:
        if isinstance(target, ast.Tuple):
            values = value.elts if isinstance(value, ast.Tuple) else [value] * len(target.elts)
            for at, (part, given) in enumerate(zip(target.elts, values, strict=False)):
                returned = self.found.sources.get(f"{word_of(value)} {at}", "")
                self._assign(part, given, condition or returned or self._order(value))
        elif isinstance(target, ast.Subscript) and not self._key(target):
            self._assign(target.value, value, condition or self._source(target.value))
        else:
            self._becomes = word_of(target)
            self._keep(target, condition or self._source(value))
            self._becomes = ""

    def _keep(self, target: ast.expr, source: str) -> None:
        if (key := self._key(target)) in self.own:
            self._held.pop(key, None)
            self._held.update({key: source} if source else {})
        elif not (source.startswith(_ORDER) and _is_sorted(target, self.body)):
            self._share("self" * (_holder(target) == "self") + key, source)

    def _share(self, key: str, source: str) -> None:
        if key and source:
            self.found.sources.setdefault(key, source)

    def _key(self, node: ast.AST) -> str:
        """Attributes, and entries under a fixed word, go by that word, whoever holds them."""
        match node:
            case ast.Name(name):
                return name
            case ast.Attribute(owner, name):
                return "." * (ast.unparse(owner) not in self.imports) + name
            case ast.Subscript(_, ast.Constant(str(name))):
                return f".{name}"
            case ast.Subscript(ast.Call() as call, ast.Constant(int(at))):
                return f"{word_of(call)} {at}"
        return ""

    def _first(self, nodes: Iterable[ast.AST]) -> str:
        return next(filter(None, map(self._source, nodes)), "")

    def _source(self, node: ast.AST) -> str:
        if isinstance(node, ast.JoinedStr):
            return ""
        if entries := self._entries(node):
            for word, value in entries:
                self._share(f".{word}", self._source(value))
            return ""
        parts = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.BoolOp | ast.IfExp):
            parts = [it for it in parts if not self._is_unseeded(it)]
        known = self._held if (key := self._key(node)) in self.own else self.found.sources
        # `self.start` may be another object's `start`, but not an agent's.
        of_self = _holder(node) not in ("", "agent", "me", "edge") and known.get(f"self{key}")
        source = self._begun_by(node) or known.get(key) or of_self or self._first(parts)
        if source.startswith(_ORDER):
            return "" if _in_any_order(node) else source
        return "" if isinstance(node, ast.Call) and word_of(node) in _TO_TEXT else source

    def _entries(self, node: ast.AST) -> list[tuple[str, ast.expr]]:
        """Of a record that is made here, such as a dict or a dataclass."""
        if isinstance(node, ast.Dict) and all(map(_is_text, node.keys)):
            return list(
                zip(map(ast.literal_eval, filter(None, node.keys)), node.values, strict=True)
            )
        if not isinstance(node, ast.Call) or not all(it.arg for it in node.keywords):
            return []
        named = [(str(it.arg), it.value) for it in node.keywords]
        if word_of(node) in ("dict", "SimpleNamespace") and not node.args:
            return named
        kind = self.space.get(word_of(node))
        if isinstance(kind, type) and (is_dataclass(kind) or hasattr(kind, "_fields")):
            return [*zip(inspect.signature(kind).parameters, node.args, strict=False), *named]
        return []

    def _begun_by(self, node: ast.AST) -> str:
        match node:
            case ast.Starred(members):
                return self._order(members)
            case ast.ListComp(_, loops) | ast.GeneratorExp(_, loops) | ast.DictComp(_, _, loops):
                return "" if _by_member(node) else self._order(*(it.iter for it in loops))
            case ast.Call(ast.Attribute(members, "pop"), []):
                return self._order(members)
            case ast.Call(_, given) if word_of(node) in _IN_ORDER:
                return self._order(*given)
            case ast.Call(function) if not self.found.only_sets:
                name, source = self._called(node), f"{ast.unparse(function)}() {self._at(node)}"
                # Each process hashes text in its own way.
                of_text = name == "hash" and any(map(_is_text, ast.walk(node)))
                unseeded = self._is_unseeded(node) and not self._excused
                self.found.clocks.update([source] * bool(_CLOCKS.fullmatch(name)))
                if source in self.found.clocks or _BY_CHANCE.fullmatch(name) or of_text or unseeded:
                    return source
        return ""

    def _order(self, *members: ast.expr) -> str:
        sets = (it for it in members if self.found.sets.is_one(it, self._becomes))
        return next((f"{_ORDER}, `{ast.unparse(it)}` {self._at(it)}" for it in sets), "")

    def _at(self, node: ast.expr) -> str:
        return f"in {Path(self.place[0]).name}, line {node.lineno}"

    def _called(self, call: ast.Call) -> str:
        first, dot, rest = ast.unparse(call.func).partition(".")
        return "" if first in self.own else self.imports.get(first, first) + dot + rest

    def _is_unseeded(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Call) or node.args or node.keywords:
            return False
        return bool(_UNLESS_SEEDED.fullmatch(self._called(node)))


def _holder(node: ast.AST) -> str:
    return word_of(node.value) or "_" if isinstance(node, ast.Attribute) else ""


def _calls(nodes: Iterable[ast.AST]) -> Iterator[ast.Call]:
    return (it for node in nodes for it in ast.walk(node) if isinstance(it, ast.Call))


def _is_sorted(target: ast.expr, body: Iterable[ast.stmt]) -> bool:
    return any(ast.unparse(it.func) == f"{ast.unparse(target)}.sort" for it in _calls(body))


def _in_any_order(node: ast.AST) -> bool:
    if isinstance(node, ast.Compare):
        return isinstance(node.ops[0], ast.In | ast.NotIn)
    return isinstance(node, ast.Call) and word_of(node) in _IN_ANY_ORDER


def _by_member(loop: ast.AST) -> bool:
    """Whether all that it does is to fill in a dict, member by member, and with no draws."""
    if any("rng" in word_of(it) for it in ast.walk(loop)):
        return False
    if not isinstance(loop, ast.For):
        return isinstance(loop, ast.DictComp)
    stores = [it for it in ast.walk(loop) if isinstance(getattr(it, "ctx", None), ast.Store)]
    entries = [it for it in stores if not isinstance(it, ast.Name)]
    sums = (it.target for it in ast.walk(loop) if isinstance(it, ast.AugAssign))
    return (
        bool(entries)
        and all(word_of(getattr(it, "slice", it)) == word_of(loop.target) for it in entries)
        and all(it in entries for it in sums)
        and not any(word_of(it) in (*_ADD_TO, "len") for it in _calls(loop.body))
    )


def _breaks(node: ast.AST) -> bool:
    return any(isinstance(it, ast.Break) for it in ast.iter_child_nodes(node))


def _is_text(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)
