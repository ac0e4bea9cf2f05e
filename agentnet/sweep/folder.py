"""A sweep's folder: sweep.json lists its runs, runs/ holds them, and runs.csv sums them up."""

import csv
import io
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentnet.errors import InputError
from agentnet.results.folder import RunFolder, read_summary, replacing, write_json
from agentnet.results.series import as_csv_text
from agentnet.sweep.jobs import Agenda, Job
from agentnet.sweep.labels import as_text, identity, is_folder_name
from agentnet.sweep.results import INDEX, RUNS, Run, Sweep, unstarted
from agentnet.user_code.data_files import changed_files

_TABLE = "runs.csv"
_SUPERSEDED = "superseded"


class SweepFolder:
    """Open for writing, and locked until `close`."""

    def __init__(self, path: Path, agenda: Agenda) -> None:
        _refuse_if_taken(path)
        self.path = path.absolute()
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock = RunFolder(path)
            entries = [
                {"folder": job.folder, "settings": job.case.settings, "seed": job.seed}
                for job in agenda.jobs
            ]
            index = {
                "format": agenda.format,
                "name": agenda.name,
                "keys": agenda.keys,
                "runs": entries,
            }
            write_json(path / INDEX, index, indent=None)
            self._sort_runs({job.folder: job.name for job in agenda.jobs})
        except OSError as error:
            raise InputError(f"cannot write to {error.filename}: {error.strerror}") from None
        self.sweep = Sweep(self.path)
        self._places = {job.folder: at for at, job in enumerate(agenda.jobs)}
        self._next_table = 0.0
        self._data_files: dict[str, str] = {}

    def _sort_runs(self, wanted: dict[str, str]) -> None:
        """Set aside runs of an earlier config, and take back those that are wanted again.

        `wanted` has the name of each folder's run, which may have gone by another before.
        """
        runs, superseded = self.path / RUNS, self.path / _SUPERSEDED
        runs.mkdir(exist_ok=True)
        for name in _run_folders(runs):
            if (stale := _stale_mark(runs / name)) or name not in wanted:
                superseded.mkdir(exist_ok=True)
                shutil.rmtree(superseded / f"{stale}{name}", ignore_errors=True)
                (runs / name).rename(superseded / f"{stale}{name}")
        spare: dict[str, list[str]] = {}
        for name in sorted(_run_folders(superseded)):
            if not _stale_mark(superseded / name):
                spare.setdefault(identity(name), []).append(name)
        for name, title in wanted.items():
            if spare.get(identity(name)) and not (runs / name).exists():
                (superseded / spare[identity(name)].pop()).rename(runs / name)
                with suppress(InputError):
                    summary = read_summary(runs / name)
                    if summary.get("name") != title:
                        write_json(runs / name / "summary.json", summary | {"name": title})

    def run_of(self, job: Job) -> Run:
        return self.sweep.runs[self._places[job.folder]]

    def take(self, job: Job, refusal: str) -> Run:
        """Note the end of a job. `refusal` is why it could not write its own."""
        path = self.run_of(job).path
        run = Run(path, job.case.settings, job.seed)
        for file, digest in run.summary.get("data_files", {}).items():
            if self._data_files.setdefault(file, digest) != digest:
                refusal = refusal or f"{file} changed while the sweep was running"
        if refusal:
            failure = {"message": refusal, "agent": None, "round": None, "traceback": ""}
            run.summary = unstarted() | run.summary | {"status": "failed", "failure": failure}
            path.mkdir(exist_ok=True)
            write_json(path / "summary.json", run.summary)
        self.sweep.runs[self._places[job.folder]] = run
        if time.monotonic() >= self._next_table:
            self.write_table()
        return run

    def write_table(self) -> None:
        began = time.monotonic()
        table = self.sweep.table
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(map(as_csv_text, table))
        writer.writerows(map(_cell, row) for row in zip(*table.values(), strict=True))
        with replacing(self.path / _TABLE) as file:
            file.write(text.getvalue().encode(errors="backslashreplace"))
        # However long the table grows, it takes a fiftieth of the time at most.
        self._next_table = began + max(1.0, 50 * (time.monotonic() - began))

    def close(self) -> None:
        self._lock.close()


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return as_csv_text(value) if isinstance(value, str) else as_text(value)


def _stale_mark(run: Path) -> str:
    """If a file that its code read has changed since: a start for its name that tells which."""
    try:
        digests = read_summary(run).get("data_files", {})
    except InputError:
        return ""
    return "".join(f"read-{digests[file][:12]}_" for file in changed_files(digests)[:1])


def _run_folders(folder: Path) -> Iterable[str]:
    return [path.name for path in folder.glob("*") if is_folder_name(path.name)]


def _refuse_if_taken(path: Path) -> None:
    if (path / "summary.json").exists():
        raise InputError(f"--out: {path} holds another run. Choose another folder")
    if not (path / INDEX).exists():
        for name in (_TABLE, RUNS, _SUPERSEDED, "curves.png"):
            if (path / name).exists():
                raise InputError(f"--out: {path / name} is not a sweep's. Choose another folder")
