"""Cuts, resets and deaths, made with nftables and signals."""

import json
import signal
import time
from contextlib import ExitStack

import pytest
from lan import address, assert_as_one_process, hurry, paced
from live import wait_until, write_config

import agentnet
from agentnet.runtime.options import Options
from agentnet.runtime.replay import replay

RESET = "iif eth0 tcp flags & rst == 0 reject with tcp reset"


@pytest.mark.parametrize(("kind", "way"), [("python", "ssh"), ("black_box", "join")])
def test_neither_a_short_cut_nor_a_reset_changes_a_result(lan, tmp_path, kind, way):
    config = paced(tmp_path, kind)
    run, joins = lan.run(way, write_config(tmp_path, config), tmp_path / "out", (1, 2))
    run.wait_for_round(20)
    reset = lan.firewall(1, RESET)
    for trouble, seconds in ((lan.cut(2), 3), (reset, 1.5)):
        before = lan.sockets(2, "established") | lan.sockets(1, "established")
        with trouble:
            time.sleep(seconds)
            stalled = run.recorded_round()
        run.wait_for_round(stalled + 30)
        # Connections were really lost and remade: they have new ports.
        assert before - lan.sockets(2, "established") - lan.sockets(1, "established")
    hurry(tmp_path)
    status, output = run.finish()
    assert status == 0, output
    assert [join.wait(60) for join in joins] == [0] * len(joins)
    assert_as_one_process(config, run.folder)
    lan.assert_no_process_stays()


def test_a_lasting_cut_names_the_host_and_the_run_resumes_elsewhere(lan, tmp_path):
    config = paced(tmp_path)
    path = write_config(tmp_path, config)
    run, _ = lan.run("ssh", path, tmp_path / "out", (1, 2), "--host-timeout", 2)
    run.wait_for_round(60)
    with lan.cut(2):
        status, output = run.finish()
        assert status == 1
        assert "host host2 (agent" in output
        assert "silent for over 2 s" in output
        lan.assert_no_process_stays()
        hurry(tmp_path)
        elsewhere = lan.hosts_file(3, {"host": "here", "ssh": False})
        resumed = lan.cli(0, "resume", run.folder, "--hosts", elsewhere)
    assert resumed.returncode == 0, resumed.stderr
    assert run.summary()["resumed_from"] >= 40
    assert_as_one_process(config, run.folder)


def test_under_the_wall_clock_agents_rejoin_and_outlive_a_host(lan, tmp_path):
    config = {
        "rounds": 300,
        "record_every": 5,
        "clock": {"kind": "wall", "period_ms": 20},
        "network": {"graph": "complete", "agents": 3},
        "problem": {"kind": "consensus", "values": [[0.0], [30.0], [60.0]]},
        # It comes back at 0, and reaches the others' value only through new links.
        "faults": [{"kind": "kill", "agents": [0], "from": 20, "until": 40, "restart": "reset"}],
    }
    path = write_config(tmp_path, config)
    run, joins = lan.run("join", path, tmp_path / "out", (1, 2, 3), "--host-timeout", 2)
    run.wait_for_round(100)
    with lan.cut(3):
        status, output = run.finish()
        assert [join.wait(60) for join in joins] == [0, 0, 1]
    assert status == 0, output
    assert "host host3 (agent 2) was lost" in output
    first, second, _ = agentnet.load(run.folder).theta[:, 0]
    assert first == pytest.approx(second, abs=1e-6)
    assert 5 < first < 60
    lan.assert_no_process_stays()
    assert_replay_is_exact(run.folder)


def assert_replay_is_exact(folder):
    again = replay(folder, folder.parent / "again", Options(1))
    assert again.status == "finished", again.summary["notes"]
    for name in ("theta.npy", "metrics.csv", "ledger.csv", "links.csv"):
        assert (again.path / name).read_bytes() == (folder / name).read_bytes(), name


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["two hosts", "from the coordinator alone", "near the end"])
def test_what_a_lost_host_never_logged_is_replayed_too(lan, tmp_path, loss):
    config = {
        "rounds": 600,
        "record_every": 1,
        "clock": {"kind": "wall", "period_ms": 10},
        "network": {"graph": "complete", "agents": 6},
        "problem": {"kind": "fixed_point", "noise": 1},
        "method": {"step": 0.1},
    }
    path = write_config(tmp_path, config)
    run, _ = lan.run("join", path, tmp_path / "out", (1, 2, 3), "--host-timeout", 3)
    run.wait_for_round(400 if loss == "near the end" else 50)
    with ExitStack() as cuts:
        if loss == "from the coordinator alone":
            cuts.enter_context(lan.firewall(3, f"ip saddr {address(0)} drop"))
            cuts.enter_context(lan.firewall(0, f"ip saddr {address(3)} drop"))
        else:
            for host in (2, 3) if loss == "two hosts" else (3,):
                cuts.enter_context(lan.cut(host))
        status, output = run.finish()
    assert status == 0, output
    assert len(run.summary()["killed"]) == (4 if loss == "two hosts" else 2)
    assert_replay_is_exact(run.folder)


def test_hosts_go_home_when_the_coordinator_is_killed(lan, tmp_path):
    path = write_config(tmp_path, paced(tmp_path))
    # Far longer than the wait below, so it is not silence that ends them.
    run, (join,) = lan.run("join", path, tmp_path / "out", (1,), "--host-timeout", 600)
    run.wait_for_round(10)
    run.launcher.send_signal(signal.SIGKILL)
    lan.assert_no_process_stays()
    assert join.wait(60) == 1
    wait_until(lambda: not (run.folder / "invite.json").exists(), "the invitation to go")


def test_check_names_the_pair_that_cannot_meet(lan):
    arguments = ("check", "--hosts", lan.hosts_file(1, 2), "--host-timeout", 1, "--json")
    with lan.firewall(1, f"ip saddr {address(2)} drop"):
        done = lan.cli(0, *arguments)
    assert done.returncode == 1
    assert f"host host2 cannot reach host host1 at {address(1)}:" in done.stderr
    lan.assert_no_process_stays()


def test_check_tries_the_links_of_a_config(lan, tmp_path):
    config = {"rounds": 1, "network": {"graph": "ring", "agents": 6}}
    path = write_config(tmp_path, config | {"problem": {"kind": "consensus", "dimension": 1}})
    hosts = lan.hosts_file({"host": "host1", "share": 2}, 2)
    done = lan.cli(0, "check", path, "--hosts", hosts, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["cluster"] == {
        "hosts": [
            {"name": "host1", "address": address(1), "agents": 4},
            {"name": "host2", "address": address(2), "agents": 2},
        ],
        "links": 2,
        "notes": [],
    }


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"host": "host1", "python": "/no/such/python"}, "-m pip install agentnet-"),
        ({"host": "host1", "bind": "10.77.0.200"}, "cannot listen on 10.77.0.200"),
        ({"host": "ssh://root@10.77.0.2:23"}, "Connection refused"),
    ],
)
def test_a_host_that_cannot_start_says_why(lan, entry, expected):
    done = lan.cli(0, "check", "--hosts", lan.hosts_file(entry))
    assert done.returncode == 1
    assert f"host {entry['host']} could not be started" in done.stderr
    assert expected in done.stderr
    assert "Traceback" not in done.stderr


def test_an_unknown_host_key_is_not_accepted(lan, tmp_path):
    usual = (lan.folder / "ssh_config").read_text()
    (tmp_path / "config").write_text(f"UserKnownHostsFile {tmp_path}/none\n{usual}")
    (tmp_path / "hosts.yaml").write_text("ssh_config: config\nhosts: [host1]")
    done = lan.cli(0, "check", "--hosts", "hosts.yaml")
    assert done.returncode == 1
    assert "Host key verification failed" in done.stderr
