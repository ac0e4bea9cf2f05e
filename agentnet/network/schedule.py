"""Time-varying graphs: which links exist in a round, and the weights that follow from that.

Whether a link exists is a pure function of the round, so each end works out the other's degree
for itself, and both use that round's degrees without an extra message.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np

from agentnet.engine.arrays import FlagMatrix, IntMatrix, Ints
from agentnet.engine.groups import Board, Edges, Rows, edges_into, level, places, within
from agentnet.engine.kernels import group, helper, kernel
from agentnet.engine.part import Filled, Part, Phase, Stage
from agentnet.engine.random import fold, uniform
from agentnet.network.graph import Graph, row_starts


class Draw(IntEnum):
    """How a round's links are chosen."""

    TABLE = 0
    EACH = 1
    ONE = 2


@dataclass(frozen=True, eq=False)
class Schedule:
    draw: Draw
    # The link that each edge belongs to. A link's edges come and go together.
    link: Ints
    key: int
    # Rounds that each graph lasts.
    every: int
    # 1 for Metropolis weights, ½ for lazy ones.
    scale: float
    # Whether some round's graph is directed.
    one_way: bool
    probability: float = 0.0
    # turns × links, for Draw.TABLE.
    table: FlagMatrix = field(default_factory=lambda: np.zeros((1, 0), bool))
    # Whether it goes by the period, and not by each agent's steps, where those differ.
    follows_time: bool = False
    # The rounds that it covers, if it does not start again.
    lasts: int | None = None

    def parts(
        self, graph: Graph, messages: Literal["values", "increments", "totals"], exchange_every: int
    ) -> tuple[Part, Part]:
        """What goes before a method's stages, and what goes after them."""
        links = int(self.link.max(initial=-1)) + 1
        every = self.every * (1 if self.follows_time else exchange_every)
        terms = [self.draw, self.key, every, links, self.probability * 2**53]
        part = Part(
            [Stage(Phase.BEGIN, switch, writes=frozenset({"edge_on"}))],
            shared={
                "link_terms": np.array([int(term) for term in terms]),
                "link_table": self.table,
            },
            per_edge={"edge_link": self.link},
        )
        # A total that is not sent is only late, so its weight stays that of the whole graph.
        if messages == "totals":
            return part, Part()
        if messages == "values":
            stage, starts, counted = Stage(Phase.MIX, reweigh), graph.start, self.link
        else:
            stage, starts = Stage(Phase.PUBLISH, split), row_starts(graph.sender, graph.agents)
            counted = self.link[np.argsort(graph.sender, kind="stable")]
        # Late messages ask for a degree in several rounds at once. Counting it costs as much as
        # there are links, so an agent has about that many places to remember it in.
        room = 1 << np.log2(np.maximum(np.diff(starts), 1)).astype(np.int64)
        weighing = Part(
            [stage],
            shared={
                "links_start": starts,
                "links_of": counted,
                "link_scale": self.scale,
                "counting": Filled((int(graph.in_degree.max()) + 1,), dtype="int64"),
                "known_start": np.concatenate([[0], np.cumsum(room)]),
                "known_degree": Filled((int(room.sum()), 2), dtype="int64"),
            },
        )
        return (part + weighing, Part()) if messages == "values" else (part, weighing)

    def silence_count(self, graph: Graph, exchange_every: int, flag_column: int) -> Part:
        """For each agent and each of its hearers, the steps in which it said nothing to that one.

        Where links are one-way, the edges into an agent cannot tell this.
        """
        place = places_among_hearers(graph)
        links = np.zeros((graph.agents, place.max() + 1), np.int64)
        links[graph.sender, place] = self.link
        terms = {"every": exchange_every, "flag_column": flag_column}
        own = Part([Stage(Phase.POST, count_silent_links)], terms, {"links_out": links})
        return own.owned_by("silence") + Part(
            per_agent={"silent": Filled((links.shape[1],), dtype="int64")},
            state=["silent"],
            tallies={"silent": ("steps",) * links.shape[1]},
        )


def places_among_hearers(graph: Graph) -> Ints:
    """Each edge's place among those that leave its sender."""
    rank = np.argsort(np.argsort(graph.sender, kind="stable"))
    return rank - row_starts(graph.sender, graph.agents)[graph.sender]


@group(terms="link_terms", table="link_table", lag="graph_lag")
class Links(NamedTuple):
    """Which links exist when. `terms` are the draw, its key, `every`, the links and a threshold."""

    terms: Ints
    table: FlagMatrix
    # Its first entry takes a stage's k to the graph's round.
    lag: Ints


@group(start="links_start", links="links_of", known="known_degree")
class Degrees(NamedTuple):
    """Agent i's links are `links[start[i]:start[i + 1]]`."""

    start: Ints
    links: Ints
    known_start: Ints
    # Each row holds 1 + a round that was asked about, and the agent's degree in it.
    known: IntMatrix


@helper
def _choice(k: int, links: Links) -> int:
    """What decides round k's links: the key of their draws, the one link, or the table's row."""
    draw, key, turn = links.terms[0], links.terms[1], k // links.terms[2]
    if draw == Draw.EACH:
        return fold(key, turn)
    return int(uniform(key, turn) * links.terms[3] if draw == Draw.ONE else turn % len(links.table))


@helper
def _is_on(link: int, choice: int, draw: int, threshold: int, table: FlagMatrix) -> bool:
    if draw == Draw.EACH:
        return uniform(choice, link) * 2.0**53 < threshold
    return link == choice if draw == Draw.ONE else bool(table[choice, link])


@helper
def _degree(agent: int, k: int, choice: int, links: Links, degrees: Degrees) -> int:
    first, known = degrees.known_start[agent], degrees.known
    place = first + (k & (degrees.known_start[agent + 1] - first - 1))
    if known[place, 0] != k + 1:
        count, draw, threshold = 0, links.terms[0], links.terms[4]
        for at in places(degrees.start[agent:]):
            count += _is_on(degrees.links[at], choice, draw, threshold, links.table)
        known[place, 0], known[place, 1] = k + 1, count
    return int(known[place, 1])


@kernel
def switch(k: int, edges: Edges, edge_link: Ints, links: Links) -> None:
    choice, draw, threshold = _choice(k + links.lag[0], links), links.terms[0], links.terms[4]
    for edge in places(edges.span):
        edges.on[edge] = _is_on(edge_link[edge], choice, draw, threshold, links.table)


@kernel
def count_silent_links(
    k: int,
    rows: Rows,
    board: Board,
    links: Links,
    links_out: IntMatrix,
    every: int,
    flag_column: int,
    silent: IntMatrix,
) -> None:
    choice, draw, threshold = _choice(k + links.lag[0], links), links.terms[0], links.terms[4]
    for row in within(rows.span):
        message = board.messages[level(board, k) + board.own_column + row]
        withheld = flag_column >= 0 and message[flag_column] == 0.0
        speaks = rows.active[row] and (k + 1) % every == 0 and not withheld
        for place in range(links_out.shape[1]):
            is_on = _is_on(links_out[row, place], choice, draw, threshold, links.table)
            silent[row, place] += not (speaks and is_on)


@kernel
def reweigh(
    k: int,
    rows: Rows,
    edges: Edges,
    graph_heard: Ints,
    links: Links,
    degrees: Degrees,
    link_scale: float,
    counting: Ints,
) -> None:
    """Metropolis weights, each from the graph of the round in which its message was sent."""
    then, choice = -1, 0
    for row in within(rows.span):
        total, count, mine = 0.0, 0, -1
        # The edges that count are listed first, with no branch: the processor would guess it wrong.
        for at in places(edges.start[row:]):
            edges.weight[at], counting[np.uint64(count)] = 0.0, at
            count += edges.fresh[at] | (edges.on[at] & (edges.slot[at] != edges.own[at]))
        for listed in range(count):
            edge = max(counting[listed], 0)
            sent = graph_heard[edge] if edges.fresh[edge] else k + links.lag[0]
            if sent != then or mine < 0:
                then, choice = sent, _choice(sent, links)
                mine = _degree(rows.numbers[row], sent, choice, links, degrees)
            theirs = _degree(max(edges.sender[edge], 0), sent, choice, links, degrees)
            edges.weight[edge] = link_scale / (1 + max(mine, theirs))
            total += edges.weight[edge]
        # Messages from several rounds can arrive together, and ask for more than there is.
        if total > 1.0:
            for edge in edges_into(edges, row):
                edges.weight[edge] /= total
        rows.self_weight[row] = max(1.0 - total, 0.0)


@kernel
def split(k: int, rows: Rows, edges: Edges, board: Board, links: Links, degrees: Degrees) -> None:
    """Push-sum's equal shares. The sender divides, so a share keeps its size however late it is."""
    choice = _choice(k + links.lag[0], links)
    for edge in within(edges.span):
        edges.weight[edge] = 1.0
    for row in within(rows.span):
        rows.self_weight[row] = 1.0
        hearers = _degree(rows.numbers[row], k + links.lag[0], choice, links, degrees)
        message = board.messages[level(board, k) + board.own_column + row]
        for c in range(len(message)):
            message[c] /= 1 + hearers
