"""Trying each piece of the user's code in a networked run, and choosing its back end."""

from collections.abc import Collection

from agentnet.agent.check import Trial
from agentnet.agent.symbolic.graph import Untraceable
from agentnet.config.assembly import Assembly, Ingredients
from agentnet.errors import InputError

_WITH_THE_METHOD = ("step", "problem", "mixing")
_DISAGREES = "its kernel and plain Python gave different results when tried"


def tried(ingredients: Ingredients, chosen: Assembly, harmless: Collection[str] = ()) -> Assembly:
    """`chosen`, or one that interprets whatever its kernels got wrong. Raises InputError."""
    translator, faults = chosen.translator, ingredients.experiment.faults
    if not translator.users:
        return chosen
    python, demoted = ingredients.assemble(all_of_it=True), []
    harmless = set(harmless)
    for owner, routines in translator.users.items():
        trial = Trial(routines, _WITH_THE_METHOD if owner == "method" else ())
        if owner.startswith("faults."):
            trial.first_round = faults[int(owner.partition(".")[2])].since
        if owner == "method" and not trial.alike(_first_state(chosen), _first_state(python)):
            raise InputError(
                f"method: {routines.code} gave two first states for the same agent, so a run "
                "could not be repeated. Draw from me.rng"
            )
        # A stored run keeps the back end that it began with. And a kernel can hide no state.
        stored, compiled = ingredients.experiment._compiled is not None, translator.compiled[owner]
        if not stored:
            trial.refuse_if_unrepeatable()
        if compiled and (stored or trial.agrees(python.program, chosen.program)):
            continue
        harmless |= trial.refuse_if_hidden(python.program, translator.obstacles.get(owner))
        if compiled:
            demoted.append(owner)
            chosen = ingredients.assemble([*translator.interpreted, *demoted])
    chosen.translator.obstacles |= dict.fromkeys(demoted, Untraceable(_DISAGREES))
    chosen.translator.allow_only(harmless)
    return chosen


def _first_state(assembly: Assembly) -> dict[str, object]:
    part = assembly.rule.part
    return {
        name: it
        for name, it in (part.per_agent | part.per_edge).items()
        if name.startswith("method.")
    }
