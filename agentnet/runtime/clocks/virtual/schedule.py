"""The coordinator's side of a run under the virtual clock."""

from agentnet.config.rounds import RoundsPlan
from agentnet.engine.part import Phase, Stage
from agentnet.engine.program import Job
from agentnet.results.activity import save_activity
from agentnet.results.recorder import Recorder
from agentnet.runtime.clocks.lockstep import Lockstep
from agentnet.runtime.clocks.lockstep_protocol import Item
from agentnet.runtime.clocks.virtual import worker
from agentnet.runtime.clocks.virtual.block import clock_kernels
from agentnet.runtime.clocks.virtual.jobs import clocked, shown_agents, virtual_jobs
from agentnet.runtime.processes.agent_processes import Launch
from agentnet.runtime.processes.placement import Placement
from agentnet.runtime.transport.control import DirectChannel


class VirtualClock(Lockstep):
    """Blocks report by periods, as they do by rounds in lockstep."""

    def __init__(self, plan: RoundsPlan, recorder: Recorder, placement: Placement) -> None:
        super().__init__(clocked(plan), recorder, placement)

    @classmethod
    def processes(cls, plan: RoundsPlan, wanted: int | None) -> int | None:
        # Blocks agree on a barrier over their links.
        return 1 if plan.experiment.clock.wait == "all" and not plan.network.edges else wanted

    def _jobs(self, boards: list[list[int]] | None = None, *, apart: bool = False) -> list[Job]:
        jobs = virtual_jobs(self.plan, self.placement.blocks, self._state)
        return [job | {"timing": list(self._timing)} for job in jobs]

    def run_here(self) -> None:
        here = worker.VirtualWorker(self._jobs().pop(), DirectChannel(self._answer_here))
        self.recorder.begin()
        here.simulate()

    def launch(self) -> Launch:
        jobs = self._jobs()
        ours = [Stage(Phase.BEGIN, it).by_name() for it in clock_kernels(jobs[0])]
        memory = [0] * len(self.placement.hosts)
        return Launch(
            worker.__name__, jobs, jobs[0]["stages"] + ours, memory, pin=self._is_compiled
        )

    def _store(self, pieces: list[Item]) -> None:
        super()._store(pieces)
        if pieces[0]["kind"] == "final":
            state = self.plan.program.gather(self.placement.blocks, [it["arrays"] for it in pieces])
            save_activity(self.recorder, state, shown_agents(self.plan))
