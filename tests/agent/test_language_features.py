"""Each feature of the language against a few lines of NumPy."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from harness import load, simulate
from language_tools import (
    ROUGH,
    config,
    custom,
    from_the_manual,
    method,
    metropolis,
    operator,
    regression,
    saved,
    tried,
)

import agentnet
from agentnet.cli import main
from agentnet.errors import AgentError, InputError

W = metropolis()
ADJACENT = (W > 0) & ~np.eye(5, dtype=bool)
DEGREE = ADJACENT.sum(axis=1)
PROBLEM, GRAM, MOMENT = regression()
BOTH = pytest.mark.parametrize("interpret", [False, True], ids=["compiled", "interpreted"])


def direction(theta):
    return MOMENT - np.einsum("ijk,ik->ij", GRAM, theta)


def finished(run, interpret=False, processes=1):
    result = agentnet.run(run, processes=processes, figure=False, interpret=interpret)
    assert result.summary["status"] == "finished"
    return result


def assert_counted(result, messages, size):
    final = result.summary["final"]
    assert (final["messages"], final["bytes"]) == (messages, messages * size)


@pytest.mark.parametrize("name", ["RelaxedAdmm", "Triggered", "TopK"])
def test_the_manuals_methods_are_short(name):
    assert len(from_the_manual(name).splitlines()) < 25


@BOTH
def test_relaxed_admm(interpret):
    theta, z = np.zeros((5, 3)), np.zeros((5, 5, 3))
    for _ in range(20):
        q = 2 * 0.7 * theta[:, None] - z
        z = ADJACENT[..., None] * (z + q.transpose(1, 0, 2)) / 2
        curvature = GRAM + 0.7 * DEGREE[:, None, None] * np.eye(3)
        theta = np.linalg.solve(curvature, (MOMENT + z.sum(axis=1))[..., None])[..., 0]
    run = config(method(from_the_manual("RelaxedAdmm"), options={"rho": 0.7}), PROBLEM)
    result = finished(run, interpret, processes=3)
    assert result.summary["compiled"]["method"] is not interpret
    np.testing.assert_allclose(result.theta, theta, atol=1e-12)
    np.testing.assert_allclose(result.state["z"][0], z[0, [1, 2, 4]], atol=1e-12)
    assert np.isnan(result.state["z"][1, 2]).all()
    assert_counted(result, 20 * 12, 24)


@BOTH
def test_an_event_triggered_method(interpret):
    theta, last, messages = np.arange(5.0), np.full(5, np.inf), 0
    for k in range(60):
        speaks = abs(theta - last) > 0.9**k
        last, messages = np.where(speaks, theta, last), messages + DEGREE[speaks].sum()
        theta = theta + W @ last - last
    mine = method(from_the_manual("Triggered"), options={"threshold": 1, "decay": 0.9})
    run = config(mine, {"kind": "consensus", "values": list(range(5))}, rounds=60)
    result = finished(run, interpret, processes=2)
    np.testing.assert_allclose(result.theta[:, 0], theta, atol=1e-12)
    assert messages < 60 * 12 / 2
    assert_counted(result, messages, 8)


@BOTH
def test_a_top_k_compressor(interpret):
    theta, public = np.random.default_rng(1).normal(size=(5, 3)), np.zeros((5, 3))
    mine = method(from_the_manual("TopK"), step=0.05, options={"k": 1})
    run = config(mine, PROBLEM, initial=theta)
    for _ in range(20):
        news = theta - public
        public = public + news * (abs(news) == abs(news).max(axis=1, keepdims=True))
        theta = theta + 0.3 * (W @ public - public) + 0.05 * direction(theta)
    result = finished(run, interpret)
    np.testing.assert_allclose(result.theta, theta, atol=1e-12)
    assert_counted(result, 20 * 12, 12)


CHATTY = """
class Chatty:
    def init_edge(self, me, edge):
        return {"heard": 0.0, "gap": np.zeros_like(me.theta)}

    def publish_to(self, me, edge):
        return {"x": me.theta} if me.rng.random() < 0.6 else None

    def receive(self, me, edge, message):
        return {"heard": edge.heard + 1, "gap": edge.weight * (message["x"] - me.theta)}

    def update(self, me, inbox):
        theta = me.theta + me.edges["gap"].sum(axis=0) + me.step * me.direction
        return {"theta": theta, "gap": 0 * me.edges["gap"]}
"""
METHODS = {
    "admm": lambda: method(from_the_manual("RelaxedAdmm"), options={"rho": 1}),
    "triggered": lambda: method(
        from_the_manual("Triggered"), options={"threshold": 1, "decay": 0.8}
    ),
    "chatty": lambda: method(CHATTY, step=0.05),
    "chatty, compressed": lambda: method(CHATTY, step=0.05, compress={"kind": "random_k", "k": 2}),
}
TAMPERING = [{"kind": "noise", "scale": 0.01}, {"kind": "duplicate", "probability": 0.3}]


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize(
    ("faults", "network"),
    [(ROUGH, None), (ROUGH + TAMPERING, {"varying": {"kind": "sample", "probability": 0.7}})],
    ids=["rough", "varying"],
)
def test_silence_and_edges_meet_faults_in_any_placement(name, faults, network):
    initial = np.random.default_rng(2).normal(size=(5, 3))
    run = config(METHODS[name](), faults=faults, network=network, initial=initial)
    assert tried(run).compiled["method"]
    whole = simulate(run)
    for apart in (simulate(run, 5, restart_at=9), simulate(run, 2, shared_board=True)):
        np.testing.assert_array_equal(apart["theta"], whole["theta"])
        np.testing.assert_array_equal(apart["ledger"], whole["ledger"])
    interpreted = simulate(run, 2, interpret=True)
    np.testing.assert_allclose(interpreted["theta"], whole["theta"], atol=1e-12)
    np.testing.assert_array_equal(interpreted["ledger"], whole["ledger"])


def test_only_what_is_sent_is_counted_and_received():
    result = finished(config(method(CHATTY, step=0.05), rounds=200))
    assert np.nansum(result.state["heard"]) == result.summary["messages"]["sent"]
    assert result.summary["messages"]["sent"] == pytest.approx(0.6 * 12 * 200, rel=0.05)


def test_they_run_under_the_wall_clock_and_replay():
    clock = {"kind": "wall", "period_ms": 20}
    result = finished(config(method(CHATTY, step=0.05), clock=clock), processes=2)
    assert 0 < np.nansum(result.state["heard"]) <= result.summary["messages"]["delivered"]
    np.testing.assert_array_equal(agentnet.replay(result.path).theta, result.theta)


@BOTH
def test_a_message_that_was_never_published_is_not_made_up(interpret):
    source = """
    class Late:
        def publish(self, me):
            return {"x": me.theta + 1} if me.agent or me.round else None

        def update(self, me, inbox):
            return {"theta": inbox.mixed["x"]}
    """
    with pytest.raises(AgentError, match=r"agent 0 failed in round 0.*before it has published"):
        simulate(config(method(source)), interpret=interpret)


def test_neighbours_and_degree():
    source = """
    class Counting:
        def publish(self, me):
            return {"x": 0.0}

        def update(self, me, inbox):
            return {"theta": [me.degree, me.neighbours.sum(), me.neighbours[0]]}
    """
    expected = np.column_stack([DEGREE, ADJACENT @ np.arange(5), ADJACENT.argmax(axis=1)])
    np.testing.assert_array_equal(simulate(config(method(source)))["theta"], expected)


DRIFTING = """
class Drifting:
    dimension = 3

    def setup(self, agent, rng):
        agent.level = np.full(3, 1.0 * agent.number)
        LIST

    def sample(self, agent, round, rng):
        return {"level": 0.9 * agent.level + rng.normal(size=3)}

    def direction(self, theta, agent, round, rng):
        agent.level = self.sample(agent, round, rng)["level"]
        USE
        return agent.level - theta

    def prox(self, v, rho, agent):
        return (agent.level + rho * v) / (1 + rho)
"""
ASKING = """
class Asking:
    def init(self, me):
        return {"worst": 0.0}

    def publish(self, me):
        return {"x": me.theta}

    def update(self, me, inbox):
        level = me.direction + me.theta
        found = [me.direction_at(2 * me.theta) + 2 * me.theta, me.sample["level"]]
        found.append(3 * me.prox(0 * level, 2))
        worst = np.maximum(me.worst, np.abs(np.stack(found) - level).max())
        return {"theta": inbox.mixed["x"] + me.step * me.direction, "worst": worst}
"""


@pytest.mark.parametrize("listed", [False, True])
def test_a_method_asks_about_this_rounds_sample(listed):
    source = DRIFTING.replace("LIST", "agent.log = []" * listed)
    source = source.replace("USE", "agent.log.append(round)" * listed)
    result = finished(custom(source, method(ASKING, step=0.1), faults=ROUGH[3:]))
    assert result.summary["compiled"] == {"method": not listed, "problem": not listed}
    assert result.state["worst"].max() < 1e-14
    plain = finished(custom(source, {"step": 0.1}, faults=ROUGH[3:]))
    np.testing.assert_allclose(result.state["level"], plain.state["level"], atol=1e-12)
    assert plain.summary["final"]["gradients"] == 4 * 20 + 10
    assert result.summary["final"]["gradients"] == 2 * (4 * 20 + 10)


def test_a_request_that_the_problem_cannot_meet_is_refused():
    problem = {
        "kind": "python",
        "operator": saved("def f(theta, *_): return -theta"),
        "dimension": 3,
    }
    with pytest.raises(InputError, match=r"me\.prox, which this problem does not offer"):
        tried(config(METHODS["admm"](), problem))


@pytest.mark.parametrize("kind", ["dsa", "tracking"])
def test_compression_keeps_the_mean_and_is_billed(kind):
    values = np.random.default_rng(3).normal(size=(5, 3))
    method = {"kind": kind, "compress": {"k": 1}}
    result = finished(config(method, {"kind": "consensus", "values": values}))
    for _ in range(20):
        kept = values * (abs(values) == abs(values).max(axis=1, keepdims=True))
        values = values + W @ kept - kept
    np.testing.assert_allclose(result.theta, values, atol=1e-12)
    assert_counted(result, 20 * 12, 9 * (1 + (kind == "tracking")))


@pytest.mark.parametrize("compress", [{"k": 1}, "random_k"])
def test_shares_cannot_be_compressed(compress):
    with pytest.raises(InputError, match="would be lost for good"):
        load(config({"kind": "push_sum", "step": 0.1, "compress": compress}))


@BOTH
def test_a_users_mixing_rule(interpret):
    rule = saved("def f(own, heard, weights): return np.median(np.vstack([own, heard]), axis=0)")
    mine, ours = (config({"step": 0.05, "mixing": it}, faults=ROUGH) for it in (rule, "median"))
    assert tried(mine).compiled["mixing"]
    found = simulate(mine, 2, interpret=interpret)["theta"]
    np.testing.assert_allclose(found, simulate(ours)["theta"], atol=1e-12)


@pytest.mark.parametrize("form", ["list", "function"])
def test_a_step_for_each_agent(form):
    steps, theta = 0.01 * np.arange(1, 6), np.zeros((5, 3))
    for k in range(20):
        theta = W @ theta + steps[:, None] / (1 + k * (form == "function")) * direction(theta)
    function = saved("def step(round, agent): return 0.01 * (agent + 1) / (1 + round)")
    run = config({"step": steps.tolist() if form == "list" else function}, PROBLEM)
    np.testing.assert_allclose(finished(run, processes=2).theta, theta, atol=1e-12)


def test_projection_and_averaging_follow_any_method():
    theta, iterates = np.zeros((5, 3)), []
    for _ in range(20):
        theta = W @ (theta + 0.2 * direction(theta))
        theta *= np.minimum(1, 0.1 / np.linalg.norm(theta, axis=1, keepdims=True))
        iterates.append(theta)
    run = config({"kind": "diffusion", "step": 0.2, "radius": 0.1, "average": True}, PROBLEM)
    np.testing.assert_allclose(simulate(run)["estimate"], np.mean(iterates, axis=0), atol=1e-12)


def test_a_methods_names_cannot_collide_with_the_engines_or_a_problems():
    source = """
    class Momentum:
        def init(self, me):
            return {NAME: np.zeros_like(me.theta)}

        def publish(self, me):
            return {"x": me.theta}

        def update(self, me, inbox):
            push = 0.5 * getattr(me, NAME) + me.direction
            return {"theta": inbox.mixed["x"] + me.step * push, NAME: push}
    """
    problem = {"kind": "td", "states": 3, "lambda": 0.5}
    found = [
        simulate(
            config(method(source.replace("NAME", repr(name)), step=0.1), problem, faults=ROUGH)
        )
        for name in ("velocity", "estimate", "mixed", "trace", "heard", "degree")
    ]
    assert all(np.array_equal(it["estimate"], found[0]["estimate"]) for it in found)


def test_metrics_see_the_agents_as_they_are():
    source = """
    class Counting:
        dimension = 1

        def setup(self, agent, rng):
            agent.calls = 0

        def direction(self, theta, agent, round, rng):
            agent.calls += 1
            return -theta

        def metrics(self, theta, agents):
            return {"calls": sum(agent.calls for agent in agents)}
    """
    for interpret, processes in ((False, 1), (False, 2), (True, 1), (True, 2)):
        metrics = finished(custom(source), interpret, processes).metrics
        np.testing.assert_array_equal(metrics["calls"], 5 * metrics["round"])


def test_the_kernel_command_prints_what_runs(tmp_path):
    run = operator(
        "def f(theta, *_): return np.fft.fft(theta).real", method={"kind": "tracking", "step": 0.1}
    )
    (tmp_path / "run.yaml").write_text(json.dumps(run))
    shown = CliRunner().invoke(main, ["kernel", str(tmp_path / "run.yaml")]).stdout
    assert "# method: update" in shown
    assert "store(carry, 3 * row" in shown
    assert "# problem: it is interpreted" in shown


def test_a_run_does_not_resume_with_other_data(tmp_path):
    source = f"""
    class Reading:
        dimension = 3

        def setup(self, agent, rng):
            agent.goal = np.load({str(tmp_path / "goals.npy")!r})[agent.number]

        def direction(self, theta, agent, round, rng):
            return agent.goal - theta
    """
    np.save(tmp_path / "goals.npy", goals := np.arange(15.0).reshape(5, 3))
    state = simulate(run := custom(source))
    assert list(load(run).program.jobs([np.arange(5)], state=state))
    np.save(tmp_path / "goals.npy", goals[::-1])
    with pytest.raises(InputError, match="other data now"):
        list(load(run).program.jobs([np.arange(5)], state=state))


def test_slices_of_the_neighbours_compile_once_for_any_degrees():
    rule = saved("""
        def f(own, heard, weights):
            count, ranked = len(heard), np.sort(heard, axis=0)
            parts = [ranked[1:-1], ranked[-3:], ranked[:2], ranked[2:5], ranked[::-1][3:]]
            parts += [ranked[count // 3 : count - count // 3], ranked[1:] * ranked[:-1] / 9]
            return np.vstack([own, *parts]).mean(axis=0)
    """)
    # More degrees than there may be paths.
    edges = [[a, b] for a in range(40) for b in range(a + 1, 40 - a)]
    given = config({"step": 0.05, "mixing": rule}, network={"agents": 40, "edges": edges}, rounds=2)
    assert load(given).compiled["mixing"]
    expected = simulate(given, interpret=True)["theta"]
    np.testing.assert_allclose(simulate(given)["theta"], expected, atol=1e-12)
