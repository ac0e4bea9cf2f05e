"""A file that the user's code reads by itself counts as an input of the run."""

from pathlib import Path

import pytest

import agentnet
from agentnet.results.checkpoint import read_checkpoint

READ = "float(np.loadtxt('target.txt'))"
CLASS = """
import numpy as np
from pathlib import Path
{top}
class Pull:
    dimension = 3
    def setup(self, agent, rng):
        {setup}
    def direction(self, theta, agent, round, rng):
        return {target} - theta
"""
READERS = {
    "on import": {"top": f"T = {READ}", "setup": "pass", "target": "T"},
    "in setup": {
        "top": "",
        "setup": "agent.t = float(Path('target.txt').read_text())",
        "target": "agent.t",
    },
    "in each round": {"top": "", "setup": "pass", "target": READ},
    "after the trial": {"top": "", "setup": "pass", "target": f"({READ} if round > 3 else 0.0)"},
    "in a thread": {
        "top": "from concurrent.futures import ThreadPoolExecutor as Pool\n"
        f"T = Pool().submit(lambda: {READ}).result()",
        "setup": "pass",
        "target": "T",
    },
}
CONFIG = {
    "rounds": 5,
    "network": {"graph": "ring", "agents": 3},
    "problem": {"kind": "custom", "code": "model.py:Pull"},
    "method": {"step": 1},
}


def write(number, **pieces):
    Path("target.txt").write_text(number)
    Path("model.py").write_text(CLASS.format(**pieces))


def sweep(**options):
    return agentnet.run_sweep(CONFIG | {"sweep": {"seeds": 2}}, jobs=1, figure=False, **options)


@pytest.mark.parametrize("when", READERS)
def test_a_sweep_does_again_what_the_file_has_changed(when):
    for target, reused in ("1", 0), ("1", 2), ("5", 0), ("1", 2):
        write(target, **READERS[when])
        done = sweep()
        assert done.reused == reused
        assert [run.theta.mean() for run in done] == pytest.approx([float(target)] * 2)


@pytest.mark.parametrize("when", READERS)
def test_resume_refuses_a_changed_file_until_it_is_put_back(when):
    write("1", **READERS[when])
    run = agentnet.run(CONFIG, processes=1, figure=False)
    for rounds in 6, 7:
        assert list(run.summary["data_files"]) == [str(Path("target.txt").absolute())]
        Path("target.txt").write_text("5")
        with pytest.raises(agentnet.InputError, match=r"target\.txt has changed since the run"):
            agentnet.resume(run.path, processes=1, rounds=rounds)
        Path("target.txt").write_text("1")
        run = agentnet.resume(run.path, processes=1, rounds=rounds)
        assert run.summary["rounds"] == rounds


def test_a_resume_from_another_folder_must_find_the_same_file(monkeypatch):
    write("1", **READERS["after the trial"])
    run = agentnet.run(CONFIG, processes=1, figure=False)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    Path("target.txt").write_text("5")
    with pytest.raises(agentnet.RunStopped, match=r"elsewhere/target\.txt"):
        agentnet.resume(run.path, processes=1, rounds=6)
    Path("target.txt").write_text("1")
    assert agentnet.resume(run.path, processes=1, rounds=6).theta.mean() == pytest.approx(1)


def test_a_change_during_a_sweep_fails_the_later_runs():
    edit = "def edit(theta, round):\n    if round == 7: Path('target.txt').write_text('5')\n"
    write("1", **READERS["on import"] | {"top": f"T = {READ}\n{edit}    return 0"})
    with pytest.warns(RuntimeWarning, match=r"target\.txt changed while the sweep was running"):
        done = sweep(overrides={"rounds": 7, "metrics": {"edit": "model.py:edit"}})
    assert done.table["status"] == ["finished", "failed"]


# The C library's own `open`, which Python sees no more than it sees HDF5's.
IN_C = """
import ctypes, os
def read(name):
    file = ctypes.CDLL(None).open(os.fsencode(name), 0)
    return float(os.read(file, 9))
"""
EDIT_IN_C = """
def edit(theta, round):
    if round == {round}:
        file = ctypes.CDLL(None).open(b"{name}"[:-1], 1)
        os.pwrite(file, b"5", 0)
    return 0
"""


@pytest.mark.parametrize("name", ["'t.h5'", "Path(__file__).parent / 'in' / f't{1}.h5'", "given"])
def test_a_file_that_a_c_library_reads_is_known_by_its_name(name):
    Path("in").mkdir()
    file = Path({"'": "t.h5", "P": "in/t1.h5", "g": "t.own"}[name[0]])
    init = f"    def __init__(self, given): self.t = read({name})\n"
    Path("model.py").write_text(CLASS.format(top=IN_C, setup="pass", target="self.t") + init)
    options = {"problem.options": {"given": "t.own"}}
    for target, reused in ("1", 0), ("1", 2), ("5", 0), ("1", 2):
        file.write_text(target)
        done = sweep(overrides=options)
        assert done.reused == reused
        assert [run.theta.mean() for run in done] == pytest.approx([float(target)] * 2)


@pytest.mark.parametrize("processes", [1, 2])
def test_a_file_that_changes_under_a_run_ends_it_with_a_clean_checkpoint(processes):
    """`edit` stands for somebody's editor."""
    top = IN_C + EDIT_IN_C.format(round=10, name="target.txt.")
    write("1", **READERS["after the trial"] | {"top": top})
    config = CONFIG | {"rounds": 40, "checkpoint_every": 5, "record_every": 5}
    config |= {"metrics": {"edit": "model.py:edit"}, "stop": {"disagreement": -1}}
    with pytest.raises(agentnet.RunStopped, match=r"target\.txt changed while the run was reading"):
        agentnet.run(config, "out", processes, figure=False)
    state = read_checkpoint(Path("out"))
    assert (state["round"], state["state"]["theta"].mean()) == (10, pytest.approx(1))
    with pytest.raises(agentnet.InputError, match=r"target\.txt has changed"):
        agentnet.resume("out", processes=1)


def test_a_file_first_read_late_cannot_change_between_a_sweeps_runs():
    write(
        "1",
        **READERS["after the trial"]
        | {"top": IN_C + EDIT_IN_C.format(round=5, name="target.txt.")},
    )
    with pytest.warns(RuntimeWarning, match=r"target\.txt changed while the sweep was running"):
        done = sweep(overrides={"metrics": {"edit": "model.py:edit"}})
    assert done.table["status"] == ["finished", "failed"]


def test_a_black_box_may_read_what_a_program_of_its_own_writes():
    Path("box.py").write_text(
        "import subprocess\n"
        "def f(x):\n"
        "    subprocess.run(f'echo {x @ x} > value.txt', shell=True)\n"
        "    return float(open('value.txt').read())\n"
    )
    config = {"rounds": 6, "problem": {"kind": "black_box", "objective": "box.py:f", "blocks": [2]}}
    run = agentnet.run(config | {"method": {"kind": "zeroth_order", "step": 0.1}}, None, 1)
    assert (run.status, run.summary["data_files"]) == ("finished", {})


def test_what_the_code_writes_and_what_libraries_read_are_no_inputs():
    top = (
        "import zoneinfo, time\n"
        "Path('log.txt').write_text(str(time.time())); Path('log.txt').read_text()\n"
        "Path(np.__file__).with_name('py.typed').read_text()"
    )
    write("1", top=top, setup="pass", target="1.0")
    assert agentnet.run(CONFIG, processes=1, figure=False).summary["data_files"] == {}
    assert [sweep().reused for _ in range(2)] == [0, 2]
