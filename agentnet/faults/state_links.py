"""Links that are on only while two agents' θ pass a test.

Each message carries its sender's θ behind it, which the ledger does not count: it stands for what
an agent can sense. The receiver tests it against its own.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from agentnet.agent import require
from agentnet.agent.routine import Block, Call, Routines, Writes
from agentnet.agent.scope import Scope
from agentnet.agent.translate import Translator
from agentnet.engine.arrays import Flags, IntColumns, Matrix
from agentnet.engine.board import copy
from agentnet.engine.groups import Board, Edges, level, places, within
from agentnet.engine.kernels import kernel, vectorised
from agentnet.engine.part import Filled, Part, Phase, Stage
from agentnet.faults.delivery import Held
from agentnet.faults.status import DELIVERED, SENT
from agentnet.inputs.code import UserCode
from agentnet.network.topology import LinkRule


class WithinRadius:
    def __init__(self, radius: float) -> None:
        self.radius = radius

    def __call__(self, theta: Any, other: Any, agent: int, neighbour: int) -> Any:
        return np.sum((theta - other) ** 2) <= self.radius**2


@dataclass(kw_only=True)
class LinkRoutines(Routines):
    def test_link(self, block: Block, edge: Any, k: Any) -> Writes:
        own, sensed = block["theta"][block["edge_row"][edge]], block["sensed"][edge]
        ends = (block.number(block[name][edge]) for name in ("edge_receiver", "edge_sender"))
        answer = self.target(own.copy(), sensed.copy(), *ends)
        require(answer is not None and np.ndim(answer) == 0, "it must return one True or False")
        return [("passes", edge, answer != 0)]


@kernel
def show_theta(k: int, edges: Edges, board: Board, theta: Matrix) -> None:
    first, shown = level(board, k), -1
    for edge in within(edges.span):
        # An agent's edges share one message, unless each neighbour gets its own.
        if edges.own[edge] != shown:
            shown = edges.own[edge]
            message = board.messages[first + shown]
            copy(theta[edges.row[edge]], message[len(message) - theta.shape[1] :])


@kernel
def sense(k: int, edges: Edges, board: Board, sensed: Matrix) -> None:
    first, start = level(board, k), max(board.messages.shape[1] - sensed.shape[1], 0)
    for edge in within(edges.span):
        copy(board.messages[first + edges.column[edge], start:], sensed[edge])


@kernel
def sense_held(k: int, edges: Edges, held: Held, sensed: Matrix) -> None:
    for edge in within(edges.span):
        copy(held.messages[edge, 0, held.messages.shape[2] - sensed.shape[1] :], sensed[edge])


@kernel
def take_back(k: int, edges: Edges, held: Held, passes: Flags, ledger: IntColumns) -> None:
    for edge in within(edges.span):
        if held.unread[edge] and not passes[edge]:
            held.unread[edge] = False
            ledger[edge, SENT] -= 1
            ledger[edge, DELIVERED] -= 1


@kernel
def switch_all_on(k: int, edges: Edges) -> None:
    for edge in within(edges.span):
        edges.on[edge] = True


@vectorised
@kernel
def switch_off(k: int, edges: Edges, passes: Flags) -> None:
    for edge in places(edges.span):
        edges.on[edge] &= passes[edge]


def opening() -> Part:
    """Goes before any other stage that switches edges."""
    all_on = Stage(Phase.BEGIN, switch_all_on, writes=frozenset({"edge_on"}))
    return Part([all_on, Stage(Phase.PUBLISH, show_theta)])


def testing(rule: LinkRule, scope: Scope, translator: Translator, *, late: bool) -> Part:
    """Goes after the other stages that switch edges.

    `late` is for a receiver that may not yet have reached the sender's step when a message is sent.
    The test is then made when it has, and the message taken back if it fails.
    """
    dimension = scope.arrays["theta"].shape[1]
    part = Part(
        per_edge={"sensed": Filled((dimension,)), "passes": Filled(value=True, dtype="bool")},
        state=["passes"],
    )
    routines = LinkRoutines(
        owner="network.varying",
        code=rule.function or UserCode.from_object(WithinRadius),
        options=None if rule.function else {"radius": rule.radius},
    )
    phase = Phase.ARRIVE if late else Phase.TRANSIT
    test = translator.part(
        routines, [Call("test_link", phase, "edge", "edge_receiver")], scope + part
    )
    part.stages = [Stage(phase, sense_held if late else sense)]
    closing = [Stage(phase, take_back if late else switch_off), Stage(Phase.DELIVER, switch_off)]
    return part + test + Part(closing)
