"""Joining a problem, a method, a network and faults into one program."""

from collections.abc import Collection
from dataclasses import dataclass

from agentnet.agent.scope import Scope
from agentnet.agent.translate import Translator
from agentnet.config.code_data import guard_data
from agentnet.config.experiment import Experiment
from agentnet.config.format_1 import upgrade_state
from agentnet.engine.arrays import IntMatrix, Matrix
from agentnet.engine.groups import Rows, within
from agentnet.engine.kernels import is_kernel, kernel
from agentnet.engine.part import Filled, Part, Phase, Setting, Stage
from agentnet.engine.program import STREAM_CHUNK, Program
from agentnet.errors import InputError
from agentnet.faults.layer import Layer, Traffic, build_layer
from agentnet.methods.base import MixingMethod, RunContext
from agentnet.methods.rule import Rule, build_rule
from agentnet.methods.step import step_part
from agentnet.network.topology import Network
from agentnet.problems.base import Task


@dataclass
class Assembly:
    program: Program
    rule: Rule
    faults: Layer
    translator: Translator

    @property
    def compiled(self) -> dict[str, bool]:
        """Whether the method and the problem are kernels, and so any other code of the user's."""
        chosen, users = self.translator.compiled, self.translator.users
        stages = (it for it in self.program.part.stages if it.phase == Phase.DIRECTION)
        problem = chosen.get("problem", True) and all(is_kernel(it.function) for it in stages)
        return {"method": chosen["method"], "problem": problem} | {
            owner: chosen[owner] for owner in users if owner != "problem"
        }


@kernel
def count_gradients(k: int, rows: Rows, gradients: IntMatrix) -> None:
    for row in within(rows.span):
        gradients[row, 0] += rows.active[row]


def _minimises(setting: Setting) -> bool:
    """Whether the method solves local problems, and asks nothing about the round's sample."""
    asks = setting.asks
    return bool(asks & {"prox", "best_response"}) and not asks & {"direction_at", "sample"}


@dataclass
class Ingredients:
    """What is resolved once, however its code is to run."""

    experiment: Experiment
    method: MixingMethod
    network: Network
    setting: Setting
    task: Task
    theta: Matrix

    def assemble(self, interpreted: Collection[str] = (), *, all_of_it: bool = False) -> Assembly:
        """`interpreted` names the owners whose code, if it is the user's, is not to be compiled."""
        experiment, network, task, setting = self.experiment, self.network, self.task, self.setting
        assert experiment.network is not None
        translator = Translator(interpreted, all_of_it)
        part = Part(
            per_agent={"theta": self.theta, "self_weight": network.self_weight},
            per_edge={"edge_weight": network.weight},
            state=["theta"],
            recorded=["estimate"],
        )
        if task.stream is not None:
            part.shared["stream"] = Filled((STREAM_CHUNK, task.stream.columns), dtype="int64")
        scope = Scope.of(network) + Part(per_agent={"direction": Filled((task.dimension,))})
        part += step_part(self.method.step, scope, translator) + task.part
        problem = None
        if task.local is not None:
            local, problem = task.local.build(setting, scope + part, translator)
            part += local
        if counts := task.has_direction and (setting.pauses or setting.asks - {"sample"}):
            part += Part(
                per_agent={"gradients": Filled((1,), dtype="int64")},
                state=["gradients"],
                tallies={"gradients": ("gradients",)},
            )
        starves = experiment.clock.runs_free or any(fault.starves for fault in experiment.faults)
        context = RunContext(
            setting,
            network,
            scope + part,
            translator,
            task.has_direction,
            problem,
            starves=starves or bool(network.schedule and network.schedule.one_way),
            never_silent=experiment._format == 1,
        )
        rule = build_rule(self.method, context)
        # Only listed agents keep what a problem changes when an interpreted method asks it.
        asks_in_python = (
            setting.asks - {"direction_at", "sample"} and not translator.compiled["method"]
        )
        if asks_in_python and "problem" in translator.users and translator.compiled["problem"]:
            again = self.assemble([*interpreted, "problem"], all_of_it=all_of_it)
            again.translator.obstacles |= translator.obstacles
            return again
        reads, samples = self._reads("direction", rule.part), "sample" in setting.asks
        # A sample is drawn where it is asked for, so F is then needed only to move a state on.
        stateless = problem is not None and problem.state == [] and not task.part.stages
        if not reads and (_minimises(setting) or (samples and stateless)):
            part.stages = [stage for stage in part.stages if stage.phase != Phase.DIRECTION]
        if counts and (reads or samples):
            part.stages.append(Stage(Phase.DIRECTION, count_gradients, rowwise=True))
        part += rule.part
        if self.method.step is None and (
            self._reads("alpha", rule.part) or any("alpha" in it.arrays for it in part.stages)
        ):
            raise InputError(
                f"method.step: {experiment.problem.kind} needs a step, such as "
                "method: {step: 0.05}"
            )

        of = rule.routines
        traffic = Traffic(
            setting,
            network,
            experiment.clock,
            task.dimension,
            of.width,
            rule.message_bytes,
            rule.messages,
            experiment.network.on_missing,
            of.varies,
            of.may_be_silent,
        )
        faults = build_layer(experiment.faults, traffic, part, translator)
        program = Program(
            faults.part + part,
            network.start,
            network.sender,
            traffic.board_width,
            faults.longest_delay,
            network.reverse if of.addressed else None,
            node=task.node,
            silences=of.may_be_silent and not network.link_rule,
        )
        if experiment._format == 1:
            program.upgrade = lambda state: upgrade_state(state, program.part)
        else:
            guard_data(program, translator.users)
        return Assembly(program, rule, faults, translator)

    def _reads(self, array: str, part: Part) -> bool:
        """A kernel's parameters tell. Of interpreted code, only its words are known."""
        stages = [stage for stage in part.stages if stage.owner == "method"]
        if all(is_kernel(stage.function) for stage in stages):
            return any(array in stage.arrays for stage in stages)
        return {"alpha": "step"}.get(array, array) in self.method.words
