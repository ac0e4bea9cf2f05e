"""Many seeds of one program in JAX: `vmap` over the seeds, which are shared out over the cores.

python -m benchmarks.baselines.stacked_sweep NAME RUNS AGENTS ROUNDS [FORM]

With no FORM, it times each way to write the program, and prints the number of the fastest.
"""

import itertools
import os
import sys
from functools import partial

import numpy as np

from benchmarks.baselines.stacked import jax_mixings, jax_products, jax_run, neighbours, seconds
from benchmarks.programs import DIMENSION, RECORDS


def main(name, runs, agents, rounds, form=None):
    cores = len(os.sched_getaffinity(0))
    os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={cores}"
    import jax

    jax.config.update("jax_enable_x64", True)
    rng, seeds = np.random.default_rng(0), (cores, int(runs) // cores)
    inputs = rng.normal(size=(*seeds, int(agents), RECORDS, DIMENSION))
    targets = np.sign(inputs.sum(axis=-1) + rng.normal(size=inputs.shape[:-1]))
    others = neighbours(int(agents))
    keys = jax.random.split(jax.random.key(0), seeds)
    data = {"inputs": inputs, "targets": targets, "theta": np.zeros_like(inputs[..., 0, :])}

    def advance(run, rounds):
        assert np.isfinite(run(data, keys, rounds)).all()

    forms = []
    for way in itertools.product(jax_products(jax), jax_mixings(others)):
        one = jax.vmap(partial(jax_run, jax, name, others, *way), (0, 0, None))
        forms.append(partial(advance, jax.pmap(one, static_broadcasted_argnums=2)))
    if form is None:
        print(np.argmin([min(seconds(it, int(rounds)) for _ in range(2)) for it in forms]))
    else:
        forms[int(form)](int(rounds))


if __name__ == "__main__":
    main(*sys.argv[1:])
