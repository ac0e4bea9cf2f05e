"""Joining a config's faults into the one layer that stands between publishing and mixing."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Literal

import numpy as np

from agentnet.agent.routine import Call
from agentnet.agent.scope import Scope
from agentnet.agent.translate import Translator
from agentnet.clock import Clock
from agentnet.engine.arrays import Flags
from agentnet.engine.kernels import is_kernel
from agentnet.engine.part import Filled, Part, Phase, Setting, Stage
from agentnet.errors import InputError
from agentnet.faults import delivery, restart, state_links, timing
from agentnet.faults.base import (
    Effect,
    Fault,
    FaultContext,
    FaultOrder,
    concrete_faults,
    fault_names,
    purposes,
)
from agentnet.faults.loss import Duplicate, copy_parts
from agentnet.faults.outage import by_periods
from agentnet.faults.real_time import Signal, check_signals
from agentnet.faults.status import COLUMNS
from agentnet.limits import MAX_ARRAY_VALUES, MAX_FAULTS, MAX_ROUNDS
from agentnet.network.topology import Network

_INTEGER = Filled(dtype="int64")


@dataclass(frozen=True)
class Traffic:
    """The messages of a run, before any fault."""

    setting: Setting
    network: Network
    clock: Clock
    dimension: int
    width: int
    message_bytes: int
    messages: Literal["values", "increments", "totals"]
    on_missing: Literal["self", "last"]
    # Whether some stage switches `edge_on`.
    varies: bool
    # Whether an agent may stay silent. One more number after each message then says so.
    silences: bool = False

    @property
    def board_width(self) -> int:
        """Where links follow θ, that comes last."""
        return self.width + self.silences + self.dimension * bool(self.network.link_rule)


@dataclass
class Layer:
    """Its `part` goes before every other."""

    traffic: Traffic
    part: Part = field(default_factory=Part)
    # The longest that a message must stay on the board.
    longest_delay: int = 0
    faults: list[tuple[Fault, FaultContext]] = field(default_factory=list)
    # A flag for each agent, or None if all are honest.
    honest: Flags | None = None
    notes: list[str] = field(default_factory=list)
    code_trials: list[Callable[[], list[str]]] = field(default_factory=list)


def build_layer(
    faults: Sequence[Fault], traffic: Traffic, kept: Part, translator: Translator
) -> Layer:
    """`kept` holds the problem's and the method's stages, and the state that a restart resets."""
    clock, layer, setting = traffic.clock, Layer(traffic), traffic.setting
    if not (faults or traffic.varies or traffic.silences or clock.timed):
        return layer
    _check_whole(faults, traffic)
    faults = concrete_faults(faults, clock, traffic.network.agents, setting.seed)
    # Under the wall clock, frames come in any round, so every edge keeps its own copies.
    has_copy = np.full(len(traffic.network.sender), clock.wall)
    effects, ordered = _build_each(faults, layer)
    honest = np.ones(traffic.network.agents, bool)
    for effect in effects:
        has_copy |= effect.tampered
        honest &= np.logical_not(effect.dishonest)
    if not honest.any():
        raise InputError("faults: every agent is Byzantine, so there is nothing to measure")
    # The virtual clock keeps the messages that are on their way.
    longest = 0 if clock.virtual else _longest_delay(faults, effects, traffic)
    _check_memory(traffic, longest, copies=bool(has_copy.any()))

    opening, holding = _opening(traffic, kept, translator), _holding(traffic, has_copy, longest + 1)
    for effect in effects:
        if effect.routines is not None:
            scope = Scope.of(traffic.network) + opening + effect.part + holding
            board = Filled((traffic.board_width,))
            scope += Part(per_agent={"board": board}, per_edge={"edge_column": _INTEGER})
            call = Call("tamper", Phase.TRANSIT, "edge", "edge_sender")
            made = translator.part(effect.routines, [call], scope)
            effect.part.stages, effect.part.shared = made.stages, effect.part.shared | made.shared
    if traffic.silences and not clock.virtual:
        # After the faults that silence agents, whose last message on the board is stale.
        heed = Part([Stage(Phase.TRANSIT, delivery.heed_silence)], {"flag_column": traffic.width})
        ordered.append((FaultOrder.SILENCE, heed))
    if has_copy.any():
        ordered.insert(0, (FaultOrder.LIE, Part([Stage(Phase.TRANSIT, delivery.take_copies)])))
    parts = [opening, *(part for _, part in sorted(ordered, key=lambda entry: entry[0]))]
    if clock.wall:
        parts[0] += timing.frame_opening()
        parts.append(timing.frame_timing(clock.period_ms or 0.0, longest + 1))

    holds = bool(
        traffic.messages != "values"
        or traffic.on_missing == "last"
        or has_copy.any()
        or clock.max_staleness is not None
        or clock.virtual
        or any(fault.pauses and not fault.loses for fault in faults)
    )
    at_once = not (holds or longest)
    # Under the wall clock a process may die, whatever the faults.
    outages = clock.wall or any(fault.pauses and fault.loses for fault in faults)
    parts.append(_arrival_queue(traffic, longest + 1, at_once=at_once, outages=outages))
    before, after = _statuses(faults, traffic, kept, holds=holds)
    parts = [before, *parts, after]
    pointing = delivery.point_at_once if at_once else delivery.point_at_newest
    parts.append(holding if holds else Part([Stage(Phase.DELIVER, pointing)]))
    if clock.wall:
        parts.append(timing.arrival_timing())
        flag_column, schedule = traffic.width if traffic.silences else -1, traffic.network.schedule
        if schedule and schedule.one_way:
            every = kept.shared.get("exchange.every", 1)
            parts.append(schedule.silence_count(traffic.network, every, flag_column))
        elif traffic.varies or traffic.silences or any(fault.pauses for fault in faults):
            parts.append(timing.silence_count(flag_column))
    if not honest.all():
        layer.honest = before.per_agent["honest"] = honest
    layer.part = reduce(Part.__add__, parts)
    if not clock.timed:
        layer.part.stages = list(map(_rowwise, layer.part.stages))
    layer.longest_delay = 0 if clock.wall else longest
    return layer


def _rowwise(stage: Stage) -> Stage:
    """No fault's kernel keeps state for the whole block. A generated one speaks for itself."""
    hand_written = is_kernel(stage.function) and not hasattr(stage.function, "source")
    return replace(stage, rowwise=True) if hand_written else stage


def _statuses(
    faults: Sequence[Fault], traffic: Traffic, kept: Part, *, holds: bool
) -> tuple[Part, Part]:
    """What goes before the faults that set `agent_status`, and what goes after them."""
    if not any(fault.pauses for fault in faults):
        return Part(per_agent={"agent_status": _INTEGER}), Part()
    resets = any(fault.resets for fault in faults)
    before, after = restart.opening(), restart.restarting(kept, resets=resets)
    after.stages += [Stage(Phase.BEGIN, delivery.forget)] * (resets and holds)
    if traffic.clock.virtual:
        forget = Stage(Phase.BEGIN, delivery.forget, {"heard": "heard_period"})
        after.stages += [forget] * resets
        return by_periods(before), by_periods(after)
    return before, after + Part([Stage(Phase.BEGIN, restart.activate)])


def _check_whole(faults: Sequence[Fault], traffic: Traffic) -> None:
    clock, network = traffic.clock, traffic.network
    if (faults or clock.runs_free) and network.has_negative_weights:
        raise InputError(
            "network.weights: some weights are negative, and mixing with them can blow up once "
            "messages are late or missing. With faults or asynchrony, use metropolis"
        )
    if clock.max_staleness is not None and traffic.messages != "values":
        raise InputError(
            f"clock.max_staleness: this method sends {traffic.messages}, which count however late"
        )
    if (lasts := network.schedule and network.schedule.lasts) and lasts < traffic.setting.rounds:
        raise InputError(
            f"network.varying.file: the trace is too short: it covers {lasts:,} of the run's "
            f"{traffic.setting.rounds:,} rounds. Raise `every`, or add `repeat: true`"
        )
    check_signals({at: fault for at, fault in enumerate(faults) if isinstance(fault, Signal)})
    if len(faults) > MAX_FAULTS:
        raise InputError(f"faults: {len(faults):,} are above the limit of {MAX_FAULTS:,}")
    if len(faults) * (len(network.sender) + network.agents) > MAX_ARRAY_VALUES:
        raise InputError(f"faults: {len(faults)} are too many for a network of this size")


def _check_one(fault: Fault, traffic: Traffic) -> None:
    if fault.needs_timed_clock and not traffic.clock.timed:
        raise InputError(
            f"kind: this {fault.kind} happens in real time, so it needs the wall clock or the "
            "virtual one, such as clock: {kind: virtual, period_ms: 2}"
        )
    if fault.needs_lockstep and traffic.clock.timed:
        raise InputError(
            "attack: it sees all the honest messages of a round, and under this clock agents share "
            "no rounds. Use lockstep, or an attack that needs only the liar's own message"
        )
    if fault.loses and traffic.messages == "increments":
        raise InputError(
            f"kind: {fault.kind} loses messages, and this method sends increments, each of which "
            "must arrive. Use method.kind: robust_push_sum, which survives loss"
        )
    may_lose = fault.loses or fault.kind == "python"
    if may_lose and traffic.network.link_rule and traffic.clock.wait == "neighbours":
        raise InputError(
            f"kind: {fault.kind} can lose messages, and with `wait: neighbours` only one that "
            "arrives tells whether its link was on. Use `wait: all`, which gives the same θ"
        )
    if fault.resets and traffic.messages != "values":
        raise InputError(
            f"restart: neighbours keep count of this method's {traffic.messages}, so an agent "
            "cannot start afresh. Use restart: resume"
        )


def _build_each(
    faults: Sequence[Fault], layer: Layer
) -> tuple[list[Effect], list[tuple[FaultOrder, Part]]]:
    traffic = layer.traffic
    duplicates = any(isinstance(fault, Duplicate) for fault in faults)
    effects, ordered = [], copy_parts() if duplicates else []
    for index, (fault, purpose) in enumerate(zip(faults, purposes(faults), strict=True)):
        context = FaultContext(
            traffic.setting.seed,
            traffic.network,
            traffic.dimension,
            traffic.width,
            traffic.message_bytes,
            may_lose=traffic.messages != "increments",
            name=f"fault{index}",
            purpose=purpose,
            clock=traffic.clock,
            rounds=traffic.setting.rounds,
            liars=traffic.setting.liars,
        )
        gated = traffic.clock.virtual and timing.is_gated(fault)
        built = fault.model_copy(update={"since": 0, "until": None}) if gated else fault
        try:
            _check_one(fault, traffic)
            effect = built.build(context)
        except InputError as error:
            raise InputError(f"faults.{index}.{error}") from None
        effects.append(effect)
        parts = [effect.part]
        if duplicates and fault.order == FaultOrder.TRANSIT:
            second = replace(context, name=f"{context.name}.copy", on_copies=True)
            parts.append(built.build(second).part)
        if gated:
            parts = timing.gated(parts, fault, context.name)
        ordered += [(fault.order, part) for part in parts]
        layer.faults.append((fault, context))
        layer.notes += [f"faults.{index}: {note}" for note in effect.notes]
    rounds = traffic.setting.rounds
    if idle := [at for at, fault in enumerate(faults) if fault.since >= min(fault.end, rounds)]:
        layer.notes.append(f"no round of this run lies in the window of {fault_names(idle)}")
    return effects, ordered


def _longest_delay(faults: Sequence[Fault], effects: list[Effect], traffic: Traffic) -> int:
    """Delays add up only on one edge and in one round; each of the two gives a bound."""
    most = [int(np.max(effect.rounds, initial=0)) for effect in effects]
    on_one_edge = np.max(sum(effect.rounds for effect in effects), initial=0)
    in_one_round = max(
        (
            sum(rounds for f, rounds in zip(faults, most, strict=True) if f.since <= k < f.end)
            for k in {fault.since for fault in faults}
        ),
        default=0,
    )
    ms = sum(effect.ms for effect in effects)
    periods = math.ceil(ms / traffic.clock.period_ms) if traffic.clock.period_ms else 0
    return min(min(int(on_one_edge), in_one_round) + periods, traffic.setting.rounds)


def _check_memory(traffic: Traffic, longest: int, *, copies: bool) -> None:
    edges = len(traffic.network.sender)
    a_round = 3 * edges + traffic.width * (traffic.network.agents + copies * edges)
    if longest * a_round > MAX_ARRAY_VALUES:
        raise InputError(
            f"faults: a delay of up to {longest:,} rounds keeps {longest * a_round:,} numbers in "
            f"flight, above the limit of {MAX_ARRAY_VALUES:,}"
        )


def _opening(traffic: Traffic, kept: Part, translator: Translator) -> Part:
    """Gives each message its first status."""
    clock, schedule = traffic.clock, traffic.network.schedule
    rule = traffic.network.link_rule
    first = state_links.opening() if rule else Part()
    # Where agents keep their own pace, a message meets the graph of the step that sent it, and
    # then the update meets that of its own.
    switches = [
        replace(stage, phase=phase)
        for phase in (Phase.TRANSIT, Phase.DELIVER)
        for stage in first.stages + kept.stages
        if clock.timed and stage.phase == Phase.BEGIN
        if "edge_on" in stage.writes
    ]
    in_periods = clock.virtual and schedule is not None and schedule.follows_time
    part = Part(
        first.stages + switches,
        shared={"lag": np.zeros(2, np.int64), "no_lag": np.zeros(2, np.int64)},
        per_edge={"edge_status": _INTEGER, "edge_delay": _INTEGER},
        aliases={
            "graph_lag": "lag" if in_periods else "no_lag",
            "graph_heard": "heard_period" if in_periods else "heard",
        },
    )
    if rule:
        scope, late = Scope.of(traffic.network) + kept, clock.wait == "neighbours"
        part += state_links.testing(rule, scope, translator, late=late)
    if clock.virtual:
        return part + timing.virtual_opening(varies=traffic.varies)
    part.stages.append(Stage(Phase.TRANSIT, delivery.open_transit))
    return part


def _arrival_queue(traffic: Traffic, span: int, *, at_once: bool, outages: bool) -> Part:
    stages = [Stage(Phase.TRANSIT, delivery.enqueue)] * (not at_once)
    if outages:
        stages.append(Stage(Phase.ARRIVE, delivery.lose_at_once if at_once else delivery.lose_due))
    return Part(
        [] if traffic.clock.virtual else stages,
        shared={"fates_met": Filled((1,), dtype="int64")},
        per_edge={
            "arrival_queue": Filled((span * (not traffic.clock.virtual),), dtype="int64"),
            "arrived_with": Filled(
                (span if traffic.messages == "increments" else 0,), dtype="int64"
            ),
            "heard": Filled(value=delivery.NEVER, dtype="int64"),
            "ledger": Filled((len(COLUMNS),), dtype="int64"),
        },
        by_column=["arrival_queue", "ledger"],
        state=["arrival_queue", "arrived_with", "heard", "ledger"],
        tallies={"ledger": COLUMNS},
    )


def _holding(traffic: Traffic, has_copy: Flags, span: int) -> Part:
    bound = traffic.clock.max_staleness
    fallback = {
        "values": delivery.LAST_VALUE if traffic.on_missing == "last" else delivery.OWN_VALUE,
        "totals": delivery.LAST_TOTAL,
        "increments": delivery.NO_INCREMENT,
    }[traffic.messages]
    stages = [Stage(Phase.ARRIVE, delivery.collect), Stage(Phase.DELIVER, delivery.hand_over)]
    if traffic.clock.virtual:
        # It collects the messages itself, and a message's age is in periods.
        stages = [Stage(Phase.DELIVER, delivery.hand_over, {"heard": "heard_period"})]
    return Part(
        stages,
        shared={"fallback": fallback, "max_age": MAX_ROUNDS if bound is None else bound},
        per_edge={
            "has_copy": has_copy,
            "edge_copy": Filled((span * bool(has_copy.any()), traffic.width)),
            "unread": Filled(dtype="bool"),
        },
        on_board={"held": 1},
        state=["edge_copy", "unread", "held"],
    )
