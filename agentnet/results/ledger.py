"""What became of a run's messages: ledger.csv, links.csv and timeline.csv."""

import csv
import io
from collections.abc import Callable
from typing import Any

import numpy as np

from agentnet.engine.arrays import IntMatrix
from agentnet.faults.base import Fault, fault_names, first_few
from agentnet.faults.layer import Layer
from agentnet.faults.outage import Churn
from agentnet.faults.real_time import Signal
from agentnet.faults.status import COLUMNS
from agentnet.inputs.files import counted
from agentnet.results.folder import replacing
from agentnet.results.recorder import Recorder

_TOTALS = ("sent", "delivered", "dropped", "in_flight")
_CAUSES = tuple(name for name in COLUMNS if name.startswith("dropped_"))
_TIMELINE = ("fault", "kind", "from", "until", "agents", "hits")
_MOST_OUTAGES = 10_000
_ROWS_AT_ONCE = 1 << 16


class Ledger:
    def __init__(self, layer: Layer, recorder: Recorder) -> None:
        self._layer, self._network, self._recorder = layer, layer.traffic.network, recorder
        self.message_bytes = layer.traffic.message_bytes
        self._happenings: list[dict[str, Any]] = []
        self._round = 0
        self._hits = [0] * len(layer.faults)
        # Without faults or a varying graph nothing is counted: every message arrives at once.
        self._counts = "ledger" in layer.part.tallies
        if self._counts:
            self._series = recorder.series("ledger.csv")
            recorder.closers.append(self._write_timeline)

    def add(self, round: int, sums: dict[str, Any]) -> dict[str, int]:
        """Record the tallies' column sums, and return the summary's `messages`.

        Where messages differ in size, a tally `bytes` is the ledger times each edge's size.
        """
        if not self._counts:
            sent = round * len(self._network.sender)
            return dict(zip(_TOTALS, (sent, sent, 0, 0), strict=True))
        timed = sums["transit"].tolist() if "transit" in sums else None
        row = self._columns(sums["ledger"].tolist(), self._bytes(sums).tolist(), timed, _mean)
        self._round = round
        self._hits = [
            int(sums[name][0]) if (name := f"{context.name}.hits") in sums else 0
            for _, context in self._layer.faults
        ]
        hits = {f"fault_{index}": count for index, count in enumerate(self._hits)}
        self._series.add({"round": round, **row, **hits})
        self._recorder.summary["ledger"] = {
            name: None if value == "" else value for name, value in row.items()
        }
        return {name: row[name] for name in _TOTALS}

    def happened(self, happening: dict[str, Any]) -> None:
        """Add a real kill, stop or death to the timeline, with a `note` for the summary."""
        self._happenings.append(happening)
        if happening["note"]:
            self._recorder.summary["notes"].append(happening["note"])

    def _bytes(self, tallies: dict[str, Any]) -> Any:
        return tallies["bytes"] if "bytes" in tallies else tallies["ledger"] * self.message_bytes

    def _columns(
        self, row: Any, in_bytes: Any, transit: Any, mean: Callable[[Any, Any], Any]
    ) -> dict[str, Any]:
        """The first three hold a number in each column, or an array of them."""
        counts, sizes = (dict(zip(COLUMNS, it, strict=True)) for it in (row, in_bytes))
        for named in (counts, sizes):
            named["dropped"] = sum(named[cause] for cause in _CAUSES)
        shown = (*_TOTALS, *_CAUSES, "duplicates", "expired")
        columns: dict[str, Any] = {name: counts[name] for name in shown}
        columns |= {f"bytes_{name}": sizes[name] for name in _TOTALS[:3]}
        columns["staleness"] = mean(counts["age"], counts["used"])
        if transit is not None:
            columns["latency_ms"] = mean(transit[1] / 1000, transit[0])
        return columns

    def finish(self, tallies: dict[str, Any]) -> None:
        """`tallies` have a row for each edge."""
        if not self._counts:
            return
        ledger, network = tallies["ledger"], self._network
        oldest = ledger[:, COLUMNS.index("oldest")]
        self._recorder.summary["ledger"]["max_staleness"] = int(oldest.max(initial=0))
        self._note_isolation(ledger)
        transit = tallies["transit"].T if "transit" in tallies else None
        columns = {"sender": network.sender, "receiver": network.receiver}
        columns |= self._columns(ledger.T, self._bytes(tallies).T, transit, _means)
        columns["max_staleness"] = oldest
        with replacing(self._recorder.path / "links.csv") as file:
            file.write(f"{','.join(columns)}\n".encode())
            for at in range(0, len(ledger), _ROWS_AT_ONCE):
                file.write(_lines([it[at : at + _ROWS_AT_ONCE] for it in columns.values()]))

    def _note_isolation(self, ledger: IntMatrix) -> None:
        network = self._network
        sent, delivered = (
            np.bincount(network.receiver, ledger[:, COLUMNS.index(name)], network.agents)
            for name in ("sent", "delivered")
        )
        alone = np.flatnonzero((sent > 0) & (delivered == 0)).tolist()
        if alone:
            self._recorder.summary["notes"].append(
                f"no message reached {counted(len(alone), 'isolated agent')}: {first_few(alone)}"
            )

    def _write_timeline(self) -> None:
        rows, unfired = list(self._happenings), []
        for index, (fault, context) in enumerate(self._layer.faults):
            if not self._hits[index]:
                if not isinstance(fault, Signal) and fault.since < min(fault.end, self._round):
                    unfired.append(index)
                continue
            windows = [
                (_agents(fault), fault.since, min(fault.end, self._round), self._hits[index])
            ]
            if isinstance(fault, Churn):
                outages = fault.outages(context, self._round, _MOST_OUTAGES).tolist()
                windows = [([agent], first, end, end - first) for agent, first, end in outages]
                if len(outages) == _MOST_OUTAGES:
                    self._recorder.summary["notes"].append(
                        f"timeline.csv has the first {_MOST_OUTAGES:,} outages of faults.{index}"
                    )
            rows += [
                dict(zip(_TIMELINE, (index, fault.kind, first, end, agents, hits), strict=True))
                for agents, first, end, hits in windows
            ]
        if unfired:
            self._recorder.summary["notes"].append(f"{fault_names(unfired)} never fired")
        shown = (
            row | {"agents": " ".join(map(str, row["agents"]))}
            for row in sorted(rows, key=lambda row: row["from"])
        )
        with replacing(self._recorder.path / "timeline.csv") as file:
            text = io.TextIOWrapper(file, "utf-8", newline="")
            writer = csv.DictWriter(text, _TIMELINE, extrasaction="ignore", lineterminator="\n")
            writer.writeheader()
            writer.writerows(shown)
            text.detach()


def _mean(total: float, count: int) -> float | str:
    return round(total / count, 4) if count else ""


def _means(totals: Any, counts: Any) -> Any:
    """As text. Links share few values, and writing a float is slow, so each is written once."""
    ratios, places = np.unique(totals / np.maximum(counts, 1), return_inverse=True)
    digits = (f"{ratio:.4f}" for ratio in ratios.tolist())
    texts = np.array([it[:-3] + it[-3:].rstrip("0") for it in digits], object)
    return np.where(counts > 0, texts[places], "")


def _lines(columns: list[Any]) -> bytes:
    """CSV rows. Most columns hold one value throughout, which goes into the template."""
    varies = [at == 0 or (it != it[0]).any() for at, it in enumerate(columns)]
    template = ",".join("%s" if v else str(it[0]) for v, it in zip(varies, columns, strict=True))
    rows = zip(*(it.tolist() for v, it in zip(varies, columns, strict=True) if v), strict=True)
    return "".join(map(f"{template}\n".__mod__, rows)).encode()


def _agents(fault: Fault) -> list[int]:
    """Those that the fault names, itself or by their links. None means all."""
    links = getattr(fault, "links", None) or []
    return sorted(set(getattr(fault, "agents", None) or [end for link in links for end in link]))
