"""A whole run's round, and its division into one job for each block."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from agentnet.engine import board
from agentnet.engine.arrays import Ints
from agentnet.engine.node import Node
from agentnet.engine.part import Filled, Part, Phase, Stage

# The shared stream comes in chunks of this many rounds; round k is `stream[k % STREAM_CHUNK]`.
STREAM_CHUNK = 4096

Job = dict[str, Any]


@dataclass
class Program:
    part: Part
    # The edges into agent i are edge_start[i]..edge_start[i+1]-1, from edge_sender[e].
    edge_start: Ints
    edge_sender: Ints
    # Floats in a message.
    width: int
    # The longest that a message stays on the board, in rounds.
    longest_delay: int = 0
    # Where each neighbour gets a message of its own: for each edge, the one that runs the other
    # way. A message is then numbered by the edge from its receiver into its sender.
    reverse: Ints | None = None
    # Gives the state in a checkpoint of an older format today's names.
    upgrade: Callable[[dict[str, Any]], dict[str, Any]] = dict
    node: Node | None = None
    # Whether a message's last float says whether it is sent.
    silences: bool = False
    # Whether it has only the first few agents, whose `edge_sender` names others too.
    is_sample: bool = False

    @property
    def agents(self) -> int:
        return len(self.edge_start) - 1

    @property
    def messages(self) -> int:
        """How many are published in a round."""
        return self.agents if self.reverse is None else len(self.reverse)

    @property
    def edge_message(self) -> Ints:
        return self.edge_sender if self.reverse is None else self.reverse

    def messages_of(self, agents: Ints) -> Ints:
        return agents if self.reverse is None else self.edges_into(agents)

    def memory(self) -> int:
        """About how many bytes the arrays take: the plan's, the blocks', and a checkpoint's."""
        part, edges = self.part, len(self.edge_sender)
        rows = (self.longest_delay + 2) * self.messages + sum(part.on_board.values()) * edges
        total = 8 * (rows * self.width + 8 * edges)
        for table, count in (
            (part.shared, 1),
            (part.per_agent, self.agents),
            (part.per_edge, edges),
        ):
            for name, value in table.items():
                if isinstance(value, Filled):
                    size = count * math.prod(value.shape) * np.dtype(value.dtype).itemsize
                else:
                    size = 2 * getattr(value, "nbytes", 0)
                total += size * (2 if name in part.state else 1)
        return total

    def stages(self, *, exchanges: bool) -> list[Stage]:
        ours = [Stage(Phase.CHECK, board.check_finite, rowwise=True)]
        if exchanges:
            ours += [Stage(Phase.POST, board.pack), Stage(Phase.RECEIVE, board.unpack)]
            ours += [Stage(Phase.POST, board.blank_silent)] * self.silences
        return sorted(self.part.stages + ours, key=lambda stage: stage.phase)

    def edges_into(self, agents: Ints) -> Ints:
        degrees = self.edge_start[agents + 1] - self.edge_start[agents]
        first = np.cumsum(degrees) - degrees
        edges: Ints = np.repeat(self.edge_start[agents] - first, degrees) + np.arange(degrees.sum())
        return edges

    def first(self, count: int) -> "Program":
        """The first agents alone, for a trial. One of them speaks for each other neighbour."""
        count = min(count, self.agents)
        edges = int(self.edge_start[count])
        sample = replace(
            self.part,
            per_agent={name: _head(it, count) for name, it in self.part.per_agent.items()},
            per_edge={name: _head(it, edges) for name, it in self.part.per_edge.items()},
        )
        # `edge_sender` keeps the true numbers, as a value that replaces the block's own.
        sample.per_edge["edge_sender"] = self.edge_sender[:edges]
        return replace(
            self,
            part=sample,
            node=None,
            is_sample=True,
            edge_start=self.edge_start[: count + 1],
            edge_sender=self.edge_sender[:edges] % count,
            reverse=None if self.reverse is None else self.reverse[:edges] % max(edges, 1),
        )

    def jobs(
        self,
        blocks: Sequence[Ints],
        boards: Sequence[Sequence[int]] | None = None,
        state: dict[str, Any] | None = None,
        *,
        apart: bool = False,
    ) -> Iterator[tuple[int, Job]]:
        """What each block is sent: plain data that `Block` takes.

        `blocks` are ascending agent numbers. Each entry of `boards` lists blocks that share one
        board in memory, so that their frames carry no rows. `state` is a checkpoint. A lone block
        holds the node too, unless it is `apart`.
        """
        if self.node and len(blocks) == 1 and not apart:
            joined = replace(self, part=self.part + self.node.part, node=None)
            yield from joined.jobs(blocks, boards, state)
            return
        counter = self._counter(self.node.takes, self.node.gives) if self.node else {}
        boards = boards or [[index] for index in range(len(blocks))]
        routes, state = _Routes(self, blocks, boards), self.upgrade(state) if state else {}
        stages = self.stages(exchanges=len(blocks) > 1)
        alone = not (counter or self.is_sample) and len(blocks[0]) == self.agents
        common = {
            "stages": [stage.by_name() for stage in stages],
            "rowwise": alone and all(stage.rowwise for stage in stages),
        }
        for members in boards:
            for index, job in self._board_jobs(blocks, members, routes, state):
                yield index, job | common | counter

    def node_job(self, state: dict[str, Any] | None = None) -> Job:
        """The node as a block of its own, with a row for every agent and no edges."""
        assert self.node
        node, passed = self.node, {*self.node.takes, *self.node.gives}
        rows = {"theta": Filled((0,)), "self_weight": Filled()}
        rows |= {name: it for name, it in self.part.per_agent.items() if name in passed}
        part = node.part + Part(shared=self.part.shared, per_agent=rows)
        alone = Program(part, np.zeros_like(self.edge_start), _NOBODY, 0)
        names = {*part.state, *passed}
        kept = {name: it for name, it in self.upgrade(state or {}).items() if name in names}
        ((_, job),) = alone.jobs([np.arange(self.agents)], state=kept)
        stages = [it.by_name() for it in sorted(part.stages, key=lambda stage: stage.phase)]
        return job | {"stages": stages, "rowwise": False} | self._counter(node.gives, node.takes)

    def _counter(self, sends: list[str], hears: list[str]) -> Job:
        assert self.node
        shared = [name for name in self.node.gives if name in self.part.shared]
        terms = {"sends": sends, "hears": hears, "shared": shared}
        return {"counter": terms}

    def _board_jobs(
        self, blocks: Sequence[Ints], members: Sequence[int], routes: "_Routes", state: Job
    ) -> Iterator[tuple[int, Job]]:
        part = self.part
        # A neighbour on the same board may be a round ahead, and needs a level to write to. The
        # depth under delay is the same for every placement, so that a checkpoint fits any.
        depth = self.longest_delay + 2 if self.longest_delay or len(members) > 1 else 1
        ghosts = {index: routes.ghosts(index) for index in members}
        edges = {index: self.edges_into(blocks[index]) for index in members}
        column_of = routes.column_of
        own = {index: self.messages_of(blocks[index]) for index in members}
        columns, own_column = 0, {}
        for index in members:
            column_of[own[index]] = np.arange(columns, columns + len(own[index]))
            own_column[index], columns = columns, columns + len(own[index])
        next_ghost, columns = columns, columns + sum(map(len, ghosts.values()))
        next_row = depth * columns
        rows = next_row + sum(part.on_board.values()) * sum(map(len, edges.values()))

        for index in members:
            agents, edge_id = blocks[index], edges[index]
            column_of[ghosts[index]] = np.arange(next_ghost, next_ghost + len(ghosts[index]))
            next_ghost += len(ghosts[index])
            degrees = self.edge_start[agents + 1] - self.edge_start[agents]
            peers = routes.peers(index)
            values = {
                "agents": agents,
                "edge_id": edge_id,
                "edge_start": np.concatenate([[0], np.cumsum(degrees)]),
                "edge_sender": self.edge_sender[edge_id],
                "edge_column": column_of[self.edge_message[edge_id]],
                "edge_own": column_of[agents.repeat(degrees) if self.reverse is None else edge_id],
                "own_column": own_column[index],
                "own_columns": len(own[index]),
                "depth": depth,
                "columns": columns,
                "width": self.width,
                **self._frames("out", [routes.rows(index, peer) for peer in peers], column_of),
                **self._frames("in", [routes.rows(peer, index) for peer in peers], column_of),
            }
            for name, levels in part.on_board.items():
                values[f"{name}_row"] = next_row
                next_row += levels * len(edge_id)
            filled = {}
            for table, entries in (
                (part.shared, None),
                (part.per_agent, agents),
                (part.per_edge, edge_id),
            ):
                for name, value in table.items():
                    value = state.get(name, value)
                    if isinstance(value, Filled):
                        count = () if entries is None else (len(entries),)
                        filled[name] = ((*count, *value.shape), value.value, value.dtype)
                    else:
                        values[name] = _take(value, entries)
            restored = {name: state[name][edge_id] for name in part.on_board if name in state}
            if "history" in state:
                heard = np.concatenate([own[index], ghosts[index]])
                restored["history"] = (column_of[heard], state["history"][heard])
            yield (
                index,
                {
                    "values": values,
                    "filled": filled,
                    "restored": restored,
                    "peers": peers,
                    "board_rows": rows,
                    "keeps_history": self.longest_delay > 0,
                    "on_board": part.on_board,
                    "by_column": part.by_column,
                    "aliases": part.aliases,
                    "state": part.state,
                    "recorded": part.recorded,
                    "tallies": list(part.tallies),
                },
            )

    def _frames(self, side: str, frames: list[Ints], column_of: Ints) -> dict[str, Ints]:
        """Where each frame starts in its box, and where each of its rows lies."""
        counts = np.array([len(senders) for senders in frames], np.int64)
        senders = np.concatenate([_NOBODY, *frames])
        headers_so_far = np.repeat(np.arange(1, len(frames) + 1), counts)
        return {
            f"{side}_frames": np.concatenate([[0], np.cumsum(1 + counts * self.width)]),
            f"{side}_at": headers_so_far + np.arange(len(senders)) * self.width,
            f"{side}_column": column_of[senders],
        }

    def gather(self, blocks: Sequence[Ints], pieces: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """Join the blocks' pieces of named arrays, keyed by agent and by edge.

        After theirs may come the node's.
        """
        if len(pieces) > len(blocks):
            return self.gather(blocks, pieces[:-1]) | pieces[-1]
        if len(blocks) == 1:
            return pieces[0]
        by_edge = {*self.part.per_edge, *self.part.on_board}
        by_edge |= set() if self.reverse is None else {"history"}
        agents = np.concatenate(blocks)
        in_order = bool((agents[1:] > agents[:-1]).all())
        whole: dict[str, Any] = {}
        for name, first in pieces[0].items():
            if name in self.part.shared:
                whole[name] = first
                continue
            parts = [piece[name] for piece in pieces]
            joined = list(chain(*parts)) if isinstance(first, list) else np.concatenate(parts)
            if not in_order:
                joined = _take(
                    joined, np.argsort(self.edges_into(agents) if name in by_edge else agents)
                )
            whole[name] = joined
        return whole


def _head(value: Any, count: int) -> Any:
    return value if isinstance(value, Filled) else value[:count]


def _take(value: Any, entries: Ints | None) -> Any:
    if entries is None:
        return value
    if isinstance(value, list):
        return [value[at] for at in entries]
    # A view where that will do: a block makes its own copy.
    consecutive = len(entries) and (np.diff(entries) == 1).all()
    return value[entries[0] : entries[-1] + 1] if consecutive else value[entries]


_NOBODY = np.empty(0, np.int64)


@dataclass
class _Routes:
    """Which messages each block sends to each other block."""

    program: Program
    blocks: Sequence[Ints]
    boards: Sequence[Sequence[int]]
    _rows: dict[tuple[int, int], Ints] = field(default_factory=dict)

    def __post_init__(self) -> None:
        agents, count = self.program.agents, len(self.blocks)
        messages, heard = self.program.messages, self.program.edge_message
        self.column_of = np.empty(messages, np.int64)
        self._peers: list[set[int]] = [set() for _ in self.blocks]
        owner = np.empty(agents, np.int64)
        for index, block in enumerate(self.blocks):
            owner[block] = index
        board_of = {index: at for at, members in enumerate(self.boards) for index in members}
        senders = self.program.edge_sender
        sources, targets = owner[senders], np.repeat(owner, np.diff(self.program.edge_start))
        crossing = sources != targets
        keys = np.unique((sources * count + targets)[crossing] * messages + heard[crossing])
        pairs, starts = np.unique(keys // messages, return_index=True)
        for pair, rows in zip(pairs.tolist(), np.split(keys % messages, starts[1:]), strict=False):
            source, target = divmod(pair, count)
            # Frames flow both ways even where rows do not: that is what keeps a sender on a
            # directed graph from running ahead.
            self._peers[source].add(target)
            self._peers[target].add(source)
            if board_of[source] != board_of[target]:
                self._rows[source, target] = rows

    def peers(self, block: int) -> list[int]:
        return sorted(self._peers[block])

    def rows(self, source: int, target: int) -> Ints:
        return self._rows.get((source, target), _NOBODY)

    def ghosts(self, block: int) -> Ints:
        """The messages that reach `block` in frames."""
        return np.concatenate([_NOBODY, *(self.rows(peer, block) for peer in self.peers(block))])
