"""Many seeds of one program in JAX: `vmap` over the seeds, which are shared out over the cores.

python -m benchmarks.baselines.stacked_sweep NAME RUNS AGENTS ROUNDS
"""

import os
import sys
from functools import partial

import numpy as np

from benchmarks.baselines.stacked import jax_mixings, jax_run, neighbours
from benchmarks.programs import DIMENSION, RECORDS


def main(name, runs, agents, rounds):
    cores = len(os.sched_getaffinity(0))
    os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={cores}"
    import jax

    jax.config.update("jax_enable_x64", True)
    rng, seeds = np.random.default_rng(0), (cores, int(runs) // cores)
    inputs = rng.normal(size=(*seeds, int(agents), RECORDS, DIMENSION))
    targets = np.sign(inputs.sum(axis=-1) + rng.normal(size=inputs.shape[:-1]))
    others = neighbours(int(agents))
    one = partial(jax_run, jax, name, others, jax_mixings(others)[0], rounds=int(rounds))
    keys = jax.random.split(jax.random.key(0), seeds)
    data = {"inputs": inputs, "targets": targets, "theta": np.zeros_like(inputs[..., 0, :])}
    theta = jax.pmap(jax.vmap(one))(data, keys)
    assert np.isfinite(theta).all()


if __name__ == "__main__":
    main(*sys.argv[1:])
