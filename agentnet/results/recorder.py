"""Writing a run into its folder as it goes, whatever its schedule."""

import hashlib
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from agentnet.agent.steps import DecayingStep
from agentnet.config.plan import Plan
from agentnet.errors import InputError, RunStopped
from agentnet.results.checkpoint import (
    CHECKPOINT,
    LAST_CHECKPOINT,
    read_checkpoint,
    write_checkpoint,
)
from agentnet.results.folder import (
    SETTING_UP,
    finite_or_none,
    read_summary,
    remove_run,
    replacing,
    write_json,
)
from agentnet.results.nodes import save_nodes
from agentnet.results.outcome import outcome
from agentnet.results.saved_config import save_config, save_rounds
from agentnet.results.series import METRICS, THETA_HISTORY, MetricsFile, ThetaHistory, read_metrics
from agentnet.results.versions import versions
from agentnet.user_code.data_files import DataFiles, watched_files

# Called with the rounds completed, the rounds in all, and the last row of metrics.
Progress = Callable[[int, int, dict[str, float]], None]

# Short runs would otherwise spend most of their time waiting for the disk.
_SECONDS_BETWEEN_SAVES = 0.5
_SECONDS_FOR_SIGMA2 = 2.0


class Recorder:
    """Schedules may add to `summary`, and keep its `messages` and `notes` up to date."""

    def __init__(
        self, plan: Plan, folder: Path, progress: Progress | None, asked: float | None
    ) -> None:
        self.path = folder
        self._plan = plan
        self._progress = progress
        self._asked = time.monotonic() if asked is None else asked
        self._began = self._ended = 0.0
        self._saved = time.monotonic()
        self._unsaved: dict[str, Any] | None = None
        # The checkpoint at the very end, which serves only to extend the run.
        self._last: dict[str, Any] | None = None
        self._history: ThetaHistory | None = None
        self._theta: NDArray[np.float64] | None = None
        self.row: dict[str, float] = {}
        self._series: list[MetricsFile] = []
        # Called before the last files are written, however the run ended.
        self.closers: list[Callable[[], None]] = []
        self.summary = _first_summary(plan)
        resuming = (folder / "config.yaml").exists()
        try:
            self.resumed = self._open(resuming=resuming)
            self._rows: int = self.resumed["rows"] if self.resumed else 0
            self._earlier: float = self.resumed["seconds"] if self.resumed else 0.0
            self._metrics = MetricsFile(self.path / METRICS, self._rows)
            self.files = self._watched_files()
            self._write_summary()
            (folder / SETTING_UP).unlink(missing_ok=True)
        except (OSError, ValueError) as error:
            if not resuming:
                remove_run(folder)
            if isinstance(error, OSError):
                raise InputError(f"cannot write to {folder}: {error}") from None
            raise InputError(str(error)) from None

    def _open(self, *, resuming: bool) -> dict[str, Any] | None:
        """Start the folder, or take up the run that it holds."""
        if not resuming:
            (self.path / SETTING_UP).touch()
            self.summary |= save_config(self._plan.experiment, self.path)
            save_nodes(self._plan.network, self.path)
            if not isinstance(self._plan.solution, str):
                np.save(self.path / "solution.npy", self._plan.solution)
            return None
        before, config = read_summary(self.path), self.path / "config.yaml"
        kept = before.keys() & {
            "name",
            "inputs",
            "data_files",
            "working_folder",
            "originals",
            "compiled",
        }
        self.summary |= {key: before[key] for key in kept}
        checkpoint = read_checkpoint(self.path)
        # Format 1 kept the config's digest here, and not in the summary.
        sealed_here = checkpoint and "saved" not in before and checkpoint.get("config")
        if sealed_here and sealed_here != hashlib.sha256(config.read_bytes()).hexdigest():
            raise InputError(
                f"{config} has changed since the checkpoint. Undo that; --rounds sets the rounds"
            )
        self.summary["saved"] = save_rounds(self.path, self._plan.experiment.rounds)
        if checkpoint is None or not self._fits(checkpoint):
            return None
        end = checkpoint.get("rounds")
        if checkpoint["round"] == end and not self._plan.record_rounds.includes(end):
            # An extended run has the records of one that was so long from the start.
            checkpoint["rows"] -= 1
        self.row, self._theta = checkpoint["row"], checkpoint["theta"]
        self.summary |= {"messages": checkpoint["messages"], "resumed_from": checkpoint["round"]}
        return checkpoint

    def _watched_files(self) -> DataFiles | None:
        """Those of the user's code, if there is any, with the versions that the run began with."""
        if files := watched_files():
            files.folders = (os.path.join(os.path.abspath(self.path), ""),)
            began_in = self.summary.setdefault("working_folder", os.getcwd())
            files.began_with(self.summary["data_files"], began_in)
            self._plan.name_files(files)
        return files

    def check_files(self) -> None:
        """Call it when every process has reported up to the same round."""
        if self.files and (path := self.files.first_changed()):
            raise RunStopped(
                f"{path} changed while the run was reading it, or differs between hosts. Put back "
                "the version that it began with, and resume"
            )

    def _fits(self, checkpoint: dict[str, Any]) -> bool:
        """Fewer rounds may end before it, and a run's length caps the delays that it holds."""
        plan = self._plan
        delay = checkpoint.get("longest_delay", plan.longest_delay)
        return bool(checkpoint["round"] < plan.rounds and delay == plan.longest_delay)

    def series(self, name: str) -> MetricsFile:
        """A further table with a row for each record, which a checkpoint covers too."""
        try:
            self._series.append(MetricsFile(self.path / name, self._rows))
        except ValueError as error:
            raise InputError(str(error)) from None
        return self._series[-1]

    def processes(self, entries: list[dict[str, Any]]) -> None:
        write_json(self.path / "processes.json", entries, indent=None)

    def save_arrays(self, name: str, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Write an .npz file with the last files, which no interrupt cuts short."""
        self.closers.append(lambda: self._write_arrays(name, arrays))

    def _write_arrays(self, name: str, arrays: Mapping[str, NDArray[Any]]) -> None:
        """`np.savez` would take some names for its own keywords."""
        with replacing(self.path / name) as file, ZipFile(file, "w") as archive:
            for key, array in arrays.items():
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)

    def begin(self) -> None:
        self._began = self._saved = time.monotonic()

    def end(self) -> None:
        self._ended = self._ended or time.monotonic()

    def record(
        self,
        round: int,
        seconds: float,
        metrics: dict[str, float],
        theta: NDArray[np.float64] | None,
    ) -> None:
        """Add a row. `seconds` count from `begin`. `theta` is kept, so it must not change."""
        row = {"round": round, "seconds": float(f"{self._earlier + seconds:.6f}"), **metrics}
        if self._plan.experiment.record_theta and theta is not None:
            self._history = self._history or ThetaHistory(
                self.path / THETA_HISTORY, self._rows, theta.shape
            )
            self._history.add(theta)
        self._metrics.add(row)
        self.row, self._theta, self._rows = row, theta, self._rows + 1

    def checkpoint(self, round: int, seconds: float, state: dict[str, Any]) -> None:
        """Offer the state after `round` rounds, once every record up to there has been added."""
        self.check_files()
        offer = state | {
            "round": round,
            "seconds": self._earlier + seconds,
            "rounds": self._plan.rounds,
            "longest_delay": self._plan.longest_delay,
            "rows": self._rows,
            "row": self.row,
            "theta": self._theta,
            "messages": dict(self.summary["messages"]),
        }
        if round < self._plan.rounds:
            self._unsaved = offer
        else:
            self._last = offer

    def tick(self, rounds: Sequence[int], states: Sequence[str] = ()) -> None:
        """Show progress, and now and then save it. The arguments have an entry a process."""
        if self._progress:
            self._progress(
                max(min(rounds), int(self.row.get("round", 0))), self._plan.rounds, self.row
            )
        if time.monotonic() - self._saved >= _SECONDS_BETWEEN_SAVES:
            # The summary first, which names the files that the checkpoint depends on.
            self._write_summary()
            self._save_checkpoint()
            live = {"rounds": list(rounds), "states": list(states)}
            write_json(self.path / "progress.json", live, indent=None)
            self._saved = time.monotonic()

    def _save_checkpoint(self) -> None:
        if self._unsaved is not None:
            for series in filter(None, (self._metrics, self._history, *self._series)):
                series.sync()
            write_checkpoint(self.path, self._unsaved)
            self._unsaved = None
            (self.path / LAST_CHECKPOINT).unlink(missing_ok=True)

    def close(self, stopped: RunStopped | None) -> None:
        """Write the last files. If the disk refuses, the run has failed, and says so if it can."""
        self._conclude(stopped)
        for step in (*self.closers, self._save_results, self._save_summary):
            try:
                step()
            except OSError as error:
                if self.summary["status"] == "finished":
                    self._conclude(RunStopped.caused_by(error))
        for series in filter(None, (self._metrics, self._history, *self._series)):
            series.close()

    def draw(self, draw_curves: Callable[[Path], None]) -> None:
        if self._rows:
            try:
                draw_curves(self.path)
            except OSError as error:
                self.summary["notes"].append(f"curves.png was not written: {error.strerror}")

    def _conclude(self, stopped: RunStopped | None) -> None:
        self.summary["status"] = stopped.status if stopped else "finished"
        if stopped and stopped.status != "interrupted":
            self.summary["failure"] = stopped.details

    def _save_results(self) -> None:
        if self._theta is not None:
            with replacing(self.path / "theta.npy") as file:
                np.save(file, self._theta)
        if self.summary["status"] != "finished":
            self._save_checkpoint()

    def _save_summary(self) -> None:
        if self.summary["status"] == "finished":
            experiment, metrics = self._plan.experiment, read_metrics(self.path / METRICS)
            step = getattr(experiment.method, "step", None)
            shrinks = isinstance(step, DecayingStep) and step.has_shrunk_by(self._plan.rounds)
            ending = outcome(metrics, self._theta, experiment.stop, step_shrinks=shrinks)
            self.summary["outcome"] = ending._asdict()
        if self._plan.network is not None and self.summary["status"] in ("finished", "diverged"):
            self.summary["sigma2"] = self._plan.network.sigma2(_SECONDS_FOR_SIGMA2)
        try:
            self._write_summary()
        except OSError:
            # On a full disk, this frees the one block that a summary takes.
            (self.path / "progress.json").unlink(missing_ok=True)
            self._write_summary()
        if self.summary["status"] == "finished":
            (self.path / "progress.json").unlink(missing_ok=True)
            # A run too short to have saved one is as quickly done again, unless it spent queries.
            lasting = (self.path / CHECKPOINT).exists() or "queries" in self.row
            if self._last and lasting:
                with suppress(OSError):
                    write_checkpoint(self.path, self._last, last=True)
            (self.path / CHECKPOINT).unlink(missing_ok=True)

    def _write_summary(self) -> None:
        now = self._ended or time.monotonic()
        began = self._began or now
        if self.files:
            self.summary["data_files"] = dict(self.files.digests)
        self.summary |= {
            "rounds": self.row.get("round", 0),
            "final": finite_or_none(self.row),
            "seconds": {"startup": began - self._asked, "rounds": self._earlier + now - began},
        }
        write_json(self.path / "summary.json", self.summary)


def _first_summary(plan: Plan) -> dict[str, Any]:
    return {
        "format": plan.format,
        "name": plan.name,
        "status": "running",
        "rounds": 0,
        "final": {},
        "seconds": {},
        "messages": dict.fromkeys(("sent", "delivered", "dropped", "in_flight"), 0),
        "agents": plan.agents,
        "edges": plan.network.edges if plan.network else 0,
        "dimension": plan.dimension,
        "sigma2": None,
        "notes": list(plan.notes),
        "stop": plan.experiment.stop,
        "compiled": plan.compiled,
        "versions": versions(),
        "inputs": plan.hashes,
        "data_files": plan.data_files,
    }
