"""Input files for the suite `features`. Each function writes one here, and gives its name."""

import gzip
import json
from pathlib import Path

import numpy as np


def _draws():
    return np.random.default_rng(0)


def _written(name, *parts):
    text = "\n".join(line for part in parts for line in part) + "\n"
    Path(name).write_bytes(gzip.compress(text.encode(), 1) if ".gz" in name else text.encode())
    return name


def _saved(name, array):
    np.save(name, array)
    return f"{name}.npy"


def _edges(nodes):
    """A ring, and two random chords from each node."""
    own = np.arange(nodes)
    others = np.concatenate([(own + 1) % nodes, _draws().integers(nodes, size=2 * nodes)])
    return np.column_stack([np.tile(own, 3), others]).tolist()


def edge_list(nodes, name="edges.txt"):
    return _written(name, (f"{a} {b}" for a, b in _edges(nodes)))


def named_edges(nodes):
    lines = (f"n{a},n{b},{a % 7}.5" for a, b in _edges(nodes))
    return _written("named.csv", ["source,target,weight"], lines)


def graphml(nodes):
    return _written(
        "graph.graphml",
        ['<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'],
        ['<graph edgedefault="undirected">'],
        (f'<node id="n{node}"/>' for node in range(nodes)),
        (f'<edge source="n{a}" target="n{b}"/>' for a, b in _edges(nodes)),
        ["</graph></graphml>"],
    )


def gml(nodes):
    return _written(
        "graph.gml",
        ["graph ["],
        (f"node [ id {node} ]" for node in range(nodes)),
        (f"edge [ source {a} target {b} ]" for a, b in _edges(nodes)),
        ["]"],
    )


def node_link(nodes):
    links = [{"source": a, "target": b} for a, b in _edges(nodes)]
    graph = {"nodes": [{"id": node} for node in range(nodes)], "links": links}
    return _written("graph.json", [json.dumps(graph)])


def contacts(nodes):
    """Each edge is met ten times, at random among 1,000 moments."""
    edges = [(a, b) for a, b in _edges(nodes) if a != b] * 10
    times = _draws().integers(1000, size=len(edges)).tolist()
    met = sorted(zip(times, edges, strict=True))
    return _written("contacts.txt", (f"{time} {a} {b}" for time, (a, b) in met))


def _records(rows):
    features = _draws().normal(size=(rows, 20)).round(4)
    return zip(features.tolist(), (features[:, 0] > features[:, 1]).tolist(), strict=True)


def _csv_rows(rows):
    return (",".join([*map(str, x), "yes" if y else "no"]) for x, y in _records(rows))


def table(rows, name="table.csv"):
    return _written(name, [",".join([*(f"x{n}" for n in range(20)), "label"])], _csv_rows(rows))


def arff(rows):
    columns = [f"@attribute x{n} numeric" for n in range(20)]
    head = ["@relation table", *columns, "@attribute class {no,yes}", "@data"]
    return _written("table.arff", head, _csv_rows(rows))


def libsvm(rows):
    lines = (
        " ".join([str(int(y)), *(f"{n}:{value}" for n, value in enumerate(x, 1))])
        for x, y in _records(rows)
    )
    return _written("table.svm", lines)


def uniform(name, *shape):
    return _saved(name, _draws().uniform(0.1, 1, size=shape))


def chances(name, *shape):
    """Rows that sum to 1, and differ with the name."""
    draws = np.random.default_rng(list(name.encode()))
    return _saved(name, draws.dirichlet(np.full(shape[-1], 5), size=shape[:-1]))


def next_two(agents):
    return _saved("depends_on", (np.arange(agents)[:, None] + [0, 1]) % agents)
