"""Code is compiled to what it means, or interpreted, or refused. It is never changed."""

from pathlib import Path

import numpy as np
import pytest
from harness import load, simulate
from language_tools import config, custom, method, operator, saved, tried

import agentnet
from agentnet.agent.symbolic.array import RULES
from agentnet.errors import AgentError, InputError


def function(body, head=""):
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    return f"{head}\ndef pull(theta, agent, round, rng):\n{lines}"


def assert_back_ends_agree(run):
    theta = simulate(run)["estimate"]
    np.testing.assert_allclose(theta, simulate(run, interpret=True)["estimate"], atol=1e-12)
    np.testing.assert_array_equal(theta, simulate(run, 3, restart_at=7)["estimate"])
    assert np.abs(theta).max() > 0


@pytest.mark.parametrize(
    ("head", "effect", "cause"),
    [
        ("", "print('late')", "calls print"),
        ("", "list(map(print, ['late']))", "it prints"),
        ("", "open('written', 'w').close()", "calls open"),
        ("", "np.save('written', np.zeros(2))", "np.save|npyio"),
        ("", "np.ones(2).tofile('written')", "tofile"),
        ("from pathlib import Path", "Path('written').touch()", "pathlib"),
        ("import os", "os.mkdir('written')", "calls mkdir"),
        ("import os", "os._exit(3)", "calls _exit"),
        ("import time", "time.sleep(1000)", "calls sleep"),
        ("import time", "began = time.time()", "calls time"),
        ("import logging", "logging.warning('late')", "logging"),
        ("", "breakpoint()", "calls breakpoint"),
        ("", "while True: pass", "too many lines"),
        ("LOG = []", "LOG.append(1)", "changes `LOG`"),
        ("import itertools\nTICKS = itertools.count()", "agent = next(TICKS)", "calls next"),
        ("", "agent = 1 if type(theta) is np.ndarray else 2", "isinstance"),
        ("", "agent = 1 if (round > 0) is True else 2", "`is` sees"),
        ("", "agent = hasattr(theta[0], '__len__')", "np.ndim"),
        ("G = [[0, 1]] * 5", "agent = len(G[agent] * 2)", "as arrays"),
        ("", "while theta[0] > 1: theta = theta / 2", "fixed number of steps"),
    ],
)
def test_an_effect_on_a_late_path_is_interpreted_and_does_not_happen_early(head, effect, cause):
    body = f"if round == 1000:\n    {effect}\nreturn agent - theta"
    plan = tried(operator(function(body, head)))
    assert plan.compiled == {"method": True, "problem": False}
    (note,) = (it for it in plan.notes if "interpreted" in it)
    assert any(piece in note for piece in cause.split("|"))
    assert not list(Path().glob("written*"))


def test_the_note_names_the_line():
    (note,) = tried(operator(function("x = theta + 1\nreturn np.fft.fft(x).real"))).notes[-1:]
    assert "code0.py line 5: np.fft.fft is not among the traced operations" in note


def test_what_is_printed_is_printed_in_every_round(capsys):
    simulate(operator(function("print(agent, round)\nreturn -theta"), rounds=2))
    expected = [f"{agent} {round}" for round in range(2) for agent in range(5)]
    assert capsys.readouterr().out.splitlines() == expected


def test_an_exception_that_the_code_catches_is_caught():
    body = "try:\n    gain = 1 / (round % 3)\nexcept ZeroDivisionError:\n    gain = 0\n"
    run = operator(function(body + "return gain * (agent - theta)"))
    assert not load(run).compiled["problem"]
    assert np.isfinite(simulate(run)["estimate"]).all()


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("", "return np.random.normal(size=3) - theta"),
        ("", "return (np.random.normal(size=3) if round > 500 else 1) - theta"),
        ("import random", "return random.random() - theta"),
        ("", "return np.random.default_rng().normal(size=3) - theta"),
        ("OWN = np.random.default_rng(0)", "return OWN.normal(size=3) - theta"),
        ("import time", "return time.perf_counter() - theta"),
        ("N = 0", "global N\nN += 1\nreturn N * theta"),
        ("N = 0", "global N\nN += 1\nreturn (1 if N < 500 else 0.5) - theta"),
        ("G = 1.0", "global G\nif round == 300:\n    G = G / 2\nreturn G - theta"),
        ("SEEN = []", "SEEN.append(1)\nreturn (len(SEEN) > 400) - theta"),
        ("LAST = {}", "old = LAST.get(agent, 0)\nLAST[agent] = theta\nreturn old - theta"),
        ("", "return (np.random.default_rng().normal() if round > 9 else 1) - theta"),
        ("OWN = np.random.default_rng(0)", "return (OWN.normal() if agent > 9 else 1) - theta"),
        ("AT = None", "global AT\nAT = theta if round == 9 else AT\nreturn 1 - theta"),
        ("SUM = np.zeros(3)", "SUM[:] += theta\nreturn SUM - theta"),
    ],
)
def test_results_that_depend_on_hidden_state_are_refused(head, body):
    with pytest.raises(
        InputError, match=r"different results|results (come to|that) depend|not an agent.s declared"
    ):
        tried(operator(function(body, head)))


@pytest.mark.parametrize(
    "body",
    [
        "self.calls += 1\nreturn self.calls - theta",
        "self.calls += 1\nreturn (self.calls > 1000) - theta",
        "old = self.last.get(agent.number, 0)\nself.last[agent.number] = theta\nreturn old - theta",
    ],
)
def test_so_are_those_that_depend_on_self(body):
    source = (
        "class Mine:\n    dimension = 3\n"
        "    def __init__(self): self.calls, self.last = 0, {}\n"
        "    def direction(self, theta, agent, round, rng):\n"
    ) + "".join(f"        {line}\n" for line in body.split("\n"))
    with pytest.raises(InputError, match=r"on `self`|changes `calls`"):
        tried(custom(source))


@pytest.mark.parametrize("processes", [1, 2])
@pytest.mark.parametrize(
    ("head", "late"),
    [("AT = {}", "AT[agent] = theta"), ("import random", "theta += random.random()")],
)
def test_state_that_neither_the_tracer_nor_the_trial_sees_ends_the_run(head, late, processes):
    body = f"np.fft.fft(theta)\nif round == 17:\n    {late}\nreturn 1 - theta"
    with pytest.raises(agentnet.RunStopped, match="not an agent's declared state"):
        agentnet.run(operator(function(body, head)), processes=processes, figure=False)


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("LOG = []", "if round == 9:\n    LOG.append(theta)\nreturn agent - theta"),
        ("CALLS = 0", "global CALLS\nCALLS += 1\nreturn agent - theta"),
        ("KNOWN = {}", "return KNOWN.setdefault(agent, np.full(3, agent)) - theta"),
        ("TABLE = None", "global TABLE\nif TABLE is None:\n    TABLE = 2.0\nreturn TABLE - theta"),
        ("", "np.random.seed(round + agent)\nreturn np.random.normal(size=3) - theta"),
        ("", "assert not theta.any() or round\nreturn 1 - theta"),
    ],
)
def test_state_that_no_result_depends_on_is_let_be(head, body):
    run = operator(function(body, head))
    assert agentnet.run(run, processes=1, figure=False).summary["status"] == "finished"
    assert_back_ends_agree(run)


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("GOALS = [1.0, 2.0, 3.0, 4.0, 5.0]", "return GOALS[agent] - theta"),
        ("GOALS = np.arange(15.0).reshape(5, 3)", "return GOALS[agent] - theta"),
        ("from math import sqrt", "return sqrt(agent + round) - theta"),
        (
            "",
            "out = np.zeros(3)\nfor i in range(3):\n    out[i] = i * agent - theta[i]\nreturn out",
        ),
        ("", "theta *= -1\ntheta[int(round % 3)] += agent\nreturn theta"),
        ("", "return [1 - theta[0], agent - theta[1], max(theta[0], 0.1)]"),
        ("", "return rng.choice(3, p=[0.2, 0.3, 0.5]) + rng.integers(9, size=3) - theta"),
        ("B = np.ones(3)", "g = B.copy()\ng -= theta\nh = np.zeros_like(B)\nh += g\nreturn h"),
        ("", "return np.mean([1 - theta, np.diag(np.linalg.inv(np.diag(1 + theta)))], axis=0)"),
        ("", "return np.argsort(rng.normal(size=20))[:3] * (round + 1) ** -1 - theta"),
        ("DATA = np.random.default_rng(0).normal(size=3)", "return DATA - theta"),
        ("W = np.ones(3)", "s = t = W.sum()\ns += theta[0]\nreturn t - s * theta"),
        ("", "return (rng.uniform() < 2) + (rng.normal() < 9) - theta"),
        ("", "return np.cumsum(rng.normal(size=(2, 2, 3)), axis=1)[1, 1] - theta"),
        ("", "return np.median(rng.normal(size=(4, 2, 3)), axis=0)[1] - theta"),
        ("", "return np.argmax(rng.normal(size=(2, 5, 3)), axis=-2)[1] - theta"),
        ("", "return np.sort(rng.normal(size=(3, 4, 2)), axis=2)[:, 1, 0] - theta"),
        ("", "return (1 if isinstance(theta, np.ndarray) else 2) - theta"),
    ],
)
def test_everyday_code_compiles(head, body):
    run = operator(function(body, head))
    assert tried(run).compiled["problem"]
    assert_back_ends_agree(run)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("x = 1 // (20 * agent + round - 47)", "ZeroDivisionError"),
        ("x = theta[(agent == 2) * (round == 7) * 3]", "IndexError.*line 4"),
        (
            "assert 20 * agent + round != 47, 'too far'",
            "AssertionError: too far, in code0.py line 4",
        ),
    ],
)
@pytest.mark.parametrize("interpret", [False, True])
def test_a_kernel_stops_where_python_would_raise(line, cause, interpret):
    run = operator(function(f"{line}\nreturn -theta"), rounds=10)
    assert tried(run).compiled["problem"]
    cause = cause.split(".*")[0].split(",")[0] if interpret else cause
    with pytest.raises(AgentError, match=f"agent 2 failed in round 7: {cause}"):
        simulate(run, 2, interpret=interpret)


def test_a_kernel_that_disagrees_with_python_is_not_used(monkeypatch):
    monkeypatch.setitem(RULES, np.sin, RULES[np.cos])
    run = operator(function("return np.sin(theta)"))
    assert load(run).compiled["problem"]
    plan = tried(run)
    assert not plan.compiled["problem"]
    assert "gave different results when tried" in plan.notes[-1]


def test_a_loop_over_the_neighbours_compiles():
    source = """
    class Looping:
        def publish(self, me):
            return {"x": me.theta}

        def update(self, me, inbox):
            theta = me.theta + me.step * me.direction
            for weight, heard in zip(inbox.weights, inbox.heard["x"]):
                theta = theta + weight * (heard - me.theta)
            return {"theta": theta}
    """
    for network in (None, {"varying": "gossip"}):
        run = config(method(source, step=0.05), network=network)
        assert tried(run).compiled["method"]
        expected = simulate(config(network=network))["estimate"]
        np.testing.assert_allclose(simulate(run)["estimate"], expected, atol=1e-12)


UNEVEN = """
class Uneven:
    dimension = 3

    def setup(self, agent, rng):
        agent.inputs = rng.normal(size=(4 + agent.number, 3))
        agent.targets = rng.normal(size=4 + agent.number)
        agent.calls, agent.loss, agent.name = 0, 0, "fit"

    def direction(self, theta, agent, round, rng):
        residual = agent.targets - agent.inputs @ theta
        agent.calls += 1
        agent.loss += residual @ residual
        return agent.inputs.T @ residual / len(residual)
"""


def test_records_of_unequal_number_and_counters_compile():
    run = custom(UNEVEN)
    assert tried(run).compiled["problem"]
    assert_back_ends_agree(run)
    assert simulate(run)["problem.calls"].tolist() == [20] * 5


@pytest.mark.parametrize(
    ("setup", "body"),
    [
        ("agent.a = np.zeros(4); agent.b = agent.a[1:]", "agent.a += 1; return agent.b - theta"),
        ("agent.a, agent.b = np.eye(3)[:2]",
         "agent.a += 1; agent.b, x = agent.a, agent.b; return x - theta"),
        ("agent.a = np.zeros(3, np.float32)", "agent.a += 0.1; return agent.a - theta"),
        ("agent.a = np.zeros(0)", "agent.a = np.append(agent.a, 1); return len(agent.a) - theta"),
        ("pass", "agent.a = getattr(agent, 'a', 0) + 1; return agent.a - theta"),
    ],
)  # fmt: skip
def test_state_that_no_array_can_follow_is_interpreted(setup, body):
    run = custom(
        "class Mine:\n    dimension = 3\n"
        f"    def setup(self, agent, rng): {setup}\n"
        f"    def direction(self, theta, agent, round, rng): {body}\n"
    )
    assert not load(run).compiled["problem"]
    assert_back_ends_agree(run)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_median_of_nothing_is_nan():
    body = "m = np.median(theta[theta > 0.3])\nreturn np.where(np.isnan(m), 1, m) - theta"
    run = operator(function(body))
    assert tried(run).compiled["problem"]
    assert_back_ends_agree(run)


@pytest.mark.parametrize(
    ("first", "compiled"), [("agent.total", False), ("1.0 * agent.total", True)]
)
def test_an_integer_that_becomes_a_float_is_an_integer_until_then(first, compiled):
    run = custom(
        f"""
        class Late:
            dimension = 3
            def setup(self, agent, rng): agent.total = 0
            def direction(self, theta, agent, round, rng):
                if round < 5: return -theta
                pull = np.full(3, {first})
                pull[0] = 0.7
                agent.total += 0.5
                return pull - theta
        """
    )
    assert tried(run).compiled["problem"] == compiled
    assert_back_ends_agree(run)


def test_a_float_option_is_no_part_of_the_kernel():
    code = saved(
        """
        class Gain:
            def __init__(self, gain): self.gain = gain
            def publish(self, me): return {"x": me.theta}
            def update(self, me, inbox):
                return {"theta": inbox.mixed["x"] + self.gain * me.direction}
        """
    )
    runs = [config({"kind": "python", "code": code, "options": {"gain": it}}) for it in (0.1, 0.2)]
    one, other = ([it.function for it in load(run).program.part.stages] for run in runs)
    assert one == other
    np.testing.assert_array_equal(
        *(simulate(it)["theta"] for it in (runs[1], config({"step": 0.2})))
    )


def test_exp_in_lanes_is_within_a_last_digit():
    edges = [0, 1e-300, -708.5, -745, -746, -1e300, 709.7, 1e-17]
    points = np.append(np.random.default_rng(0).uniform(-700, 700, 2000) / [[1], [500]], edges)
    run = operator(function("return np.exp(theta)"), rounds=1, initial=points.reshape(-1, 3))
    run["network"] = {"graph": "ring", "agents": len(points) // 3}
    run["method"] = method(
        """
        class Taking:
            def publish(self, me): return {"x": 0.0}
            def update(self, me, inbox): return {"theta": me.direction}
        """
    )
    np.testing.assert_array_max_ulp(simulate(run)["theta"].ravel(), np.exp(points), 1)


def a_problem(**bodies):
    given = {
        "setup": "agent, rng",
        "initial": "agent",
        "prox": "v, rho, agent",
        "solution": "agents",
    }
    given["direction"] = "theta, agent, round, rng"
    head = "class Mine:\n    dimension = 3\n    def __init__(self): self.b = np.zeros(5)\n"
    return head + "".join(f"    def {it}(self, {given[it]}): {bodies[it]}\n" for it in bodies)


@pytest.mark.parametrize(
    "bodies",
    [
        {"setup": "self.b[agent.number] = 3"},
        {"solution": "self.b = np.ones(5)"},
        {"setup": "agent.c = 0", "initial": "agent.c = 1; return np.zeros(3)"},
    ],
)
def test_what_is_set_up_in_the_wrong_place_is_not_dropped(bodies):
    source = a_problem(**bodies, direction="return self.b[:3] + getattr(agent, 'c', 0) - theta")
    with pytest.raises(InputError, match=r"agents do not see|only `setup` can"):
        load(custom(source))


def test_nor_is_what_a_methods_init_keeps_on_self():
    source = """
    class Mine:
        def __init__(self): self.gain = np.ones(5)
        def init(self, me): self.gain[me.agent] = 1 / me.degree; return {}
        def publish(self, me): return {"x": me.theta}
        def update(self, me, inbox): return {"theta": me.theta + self.gain[me.agent]}
    """
    with pytest.raises(InputError, match="changes `gain` as it sets up"):
        load(config(method(source)))


@pytest.mark.parametrize("draw", ["np.random.normal(size=3)", "np.random.default_rng().random(3)"])
def test_data_that_is_drawn_anew_at_each_import_is_refused(draw):
    with pytest.raises(InputError, match="each time that its file is loaded"):
        tried(operator(function("return DATA - theta", f"DATA = {draw}")))


@pytest.mark.parametrize("keep", ["agent.warm = x", "agent.warm[:] = x"])
def test_a_prox_keeps_its_warm_start(keep):
    prox = f"x = (agent.warm + agent.number + rho * v) / (2 + rho); {keep}; return x"
    run = custom(a_problem(setup="agent.warm = np.ones(3)", prox=prox), {"kind": "admm", "rho": 1})
    assert_back_ends_agree(run)


def test_an_attribute_that_becomes_numpys_behaves_as_numpys():
    body = "x = agent.f + agent.f - theta; agent.f = theta[0] > 0.1; return 1 + x"
    run = custom(a_problem(setup="agent.f = False", direction=body))
    assert tried(run).compiled["problem"]
    assert_back_ends_agree(run)
