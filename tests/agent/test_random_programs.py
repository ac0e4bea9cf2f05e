from pathlib import Path

import numpy as np
import pytest
from harness import load, simulate
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from random_programs import config, program

# 27 floats take a loop over lanes and a remainder; the others fit in registers.
DIMENSIONS = st.sampled_from([1, 2, 3, 5, 11, 27])


def compare(seed, dimension, rough, plain):
    path = Path(f"drawn_{seed}_{dimension}.py").absolute()
    path.write_text(program(seed, dimension))
    run = config(path, dimension, rough)
    assume(load(run).compiled["method"])
    compiled, interpreted = (simulate(run, plain=plain, interpret=it) for it in (False, True))
    for name in ("theta", "method.level", "method.memory", "method.matrix"):
        np.testing.assert_allclose(compiled[name], interpreted[name], rtol=0, atol=1e-9)
    for whole, interpret in ((compiled, False), (interpreted, True)):
        apart = simulate(run, 4, restart_at=1, plain=plain, interpret=interpret)
        np.testing.assert_array_equal(apart["theta"], whole["theta"])


@pytest.mark.filterwarnings("ignore:overflow encountered in scalar")
@settings(max_examples=40)
@given(st.integers(0, 10**6), DIMENSIONS, st.booleans())
def test_a_kernels_text_agrees_with_the_interpreter_in_any_placement(seed, dimension, rough):
    compare(seed, dimension, rough, plain=True)


@settings(max_examples=8)
@given(st.integers(0, 10**6), DIMENSIONS, st.booleans())
def test_so_does_its_machine_code(seed, dimension, rough):
    compare(seed, dimension, rough, plain=False)


def test_nearly_every_drawn_program_compiles(tmp_path):
    compiled = 0
    for seed in range(30):
        (path := tmp_path / f"p{seed}.py").write_text(program(seed, 3))
        compiled += load(config(path, 3, False)).compiled["method"]
    assert compiled >= 28
