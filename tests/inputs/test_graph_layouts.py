"""A graph file is read as its graph or refused, whichever program saved it."""

import json

import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from agentnet.errors import InputError
from agentnet.inputs.fields import Sources
from agentnet.inputs.graph_files import read_graph
from agentnet.network.config import NetworkConfig

CONTACTS = "# t i j\n1700000000 7 8\n1700000000 8 9\n1700000020 7 9\n1700000040 9 10\n"
INDEXED = ",a,b\n0,1,3\n1,2,3\n2,3,0\n3,0,1\n"
COMMAS = "Graz,AT Pula,HR 4\nPula,HR Bari,IT 6\nBari,IT Graz,AT 5\nGraz,AT Linz,AT 2\n"
NODES = "0\t70\t31\n1\t12\t55\n2\t90\t18\n3\t44\t67\n"
WEIGHTED = "0\t1\t5\n1\t2\t7\n2\t3\t4\n3\t0\t9\n"
RING = "%%MatrixMarket matrix coordinate pattern general\n4 4 4\n1 2\n2 3\n3 4\n4 1"
GRAPHML = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{}</graphml>'
NESTED = GRAPHML.format(
    '<graph edgedefault="undirected"><node id="a"/><node id="box"><graph>'
    '<node id="b"/><node id="c"/><edge source="b" target="c"/></graph></node>'
    '<edge source="a" target="b"/><edge source="a" target="c"/></graph>'
)


def links(read):
    """As text such as 'a-b b>c'."""
    joint = ">" if read.directed else "-"
    return " ".join(f"{read.names[a]}{joint}{read.names[b]}" for a, b in read.pairs)


def resolve(path, folder_format=2, key="file", **keys):
    sources = Sources(format=folder_format)
    return NetworkConfig.model_validate({key: path, **keys}, context=sources).resolve(0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (INDEXED, "0-1 0-3 1-3 2-3"),
        (",Unnamed: 0,a,b,w\n0,0,x,y,.5\n1,1,y,z,.5", "x-y y-z"),
        (COMMAS, "Bari,IT-Graz,AT Bari,IT-Pula,HR Graz,AT-Linz,AT Graz,AT-Pula,HR"),
        ("node 1,node 2\nnode 2,node 3", "node 1-node 2 node 2-node 3"),
        ("0 1 0,5\n1 2 0,5\n2 3 1,5\n3 4 2,5", "0-1 1-2 2-3 3-4"),
        (WEIGHTED, "0-1 0-3 1-2 2-3"),
        ("4 4\n" + WEIGHTED, "0-1 0-3 1-2 2-3"),
        ("1 2 1\n2 3 1\n3 4 1\n4 5 1", "1-2 2-3 3-4 4-5"),
        ("a b road\nb c rail\nc a road\nc d rail", "a-b a-c b-c c-d"),
        ("start,end,source,target\n1,2,a,b\n2,3,b,c", "a-b b-c"),
        (RING, "1>2 2>3 3>4 4>1"),
        (RING[1:].replace("general", "symmetric"), "1-2 1-4 2-3 3-4"),
        ("@relation r\n@attribute to real\n@attribute from real\n@data\n1,2\n2,3", "1-2 2-3"),
        (NESTED, "a-b a-c b-c"),
        (NESTED.replace("<graph>", '<graph edgedefault="directed">'), "a>b a>c b>a b>c c>a"),
        (
            GRAPHML.format(
                '<key id="k" for="node" attr.name="size" attr.type="int"><default/></key>'
                '<key id="v" attr.type="vector"/><graph><node id="a"><data key="k">n/a</data>'
                '<data key="lost">1</data></node><node id="b"/>'
                '<edge source="a" target="b"/></graph>'
            ),
            "a-b",
        ),
        (
            "graph [ node [ id 1 _x 1e-05 at 12:30 ] node [ id 2 ]\n"
            "edge [ source 1 target 2 key 0 ] edge [ source 1 target 2 key 0 ] ]",
            "1-2",
        ),
        ('*Vertices 3\n1 "a"\n2 "a"\n*Arcs\n1 2\n% both\n*Edges\n2 3 0.5', "1>2 2>3 3>2"),
        ("*Vertices 3\n*Arcs\n*Edges\n1 2\n2 3", "1-2 2-3"),
        ("*Vertices 2\n1 x\n2 y\n*Matrix\n0 1\n0 0", "x>y"),
        ('{"nodes": [{}, {}], "links": [{"source": 0, "target": 1}]}', "0-1"),
    ],
)
def test_a_file_is_read_as_its_graph(saved, text, expected):
    assert links(read_graph(saved(text))) == expected


@pytest.mark.parametrize(
    ("text", "message", "keys", "expected"),
    [
        (CONTACTS, r"`columns: \[1, 2\]`", {"columns": [1, 2]}, "7-8 7-9 8-9 9-10"),
        (
            "t,a,b\n0,1,2\n0,2,3\n1,3,4\n1,1,4",
            "columns",
            {"columns": ["A", "b"]},
            "1-2 1-4 2-3 3-4",
        ),
        ("a knows b\nb knows c", "columns", {"columns": [0, -1]}, "a-b b-c"),
        ('"from" "to"\n"1" 5 6\n"2" 6 7', "columns", {"columns": [1, 2]}, "5-6 6-7"),
        ("0 1 5\n1 2\n2 3", "2 cells, where.*columns", {"columns": [0, 1]}, "0-1 1-2 2-3"),
        ("9 1 2 5\n9 2 3 5\n9 3 4 5\n9 4 1 5", "4×4", {"columns": [1, 2]}, "1-2 1-4 2-3 3-4"),
        ("4 2\n0 1\n1 2", "count.*header: true", {"header": True}, "0-1 1-2"),
        ("3 2\n0 1\n1 2", "count.*header: false", {"header": False}, "0-1 1-2 2-3"),
        ("3 9\n0 1\n1 2", "count.*header: true", {"header": True}, "0-1 1-2"),
        ("0,1,2\n5,6,.5\n6,7,.5", "pandas.*header: true", {"header": True}, "5-6 6-7"),
        ("one,other\nx,y\ny,z", "header: true", {"header": True}, "x-y y-z"),
        ("a,X b,Y\na,X c,Z", "delimiter", {"delimiter": " "}, "a,X-b,Y a,X-c,Z"),
    ],
)
def test_a_doubt_shows_the_file_and_names_the_key_that_settles_it(
    saved, text, message, keys, expected
):
    path = saved(text)
    with pytest.raises(InputError, match=message) as refusal:
        read_graph(path)
    assert "\n    ".join(["The file starts:", *text.split("\n")[:2]]) in str(refusal.value)
    assert links(read_graph(path, **keys)) == expected


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (CONTACTS, {"format": "edges"}, "not clear which columns"),
        ("4 4\n" + NODES + WEIGHTED, {}, "line 1: this counts 4 edges, but 8 lines follow"),
        ("4 4\n" + NODES + WEIGHTED, {"columns": [0, 1]}, "counts 4 edges"),
        (NODES + WEIGHTED, {}, "line 5: the edges seem to start here"),
        ("(0, 0) (0, 1)\n(0, 1) (1, 1)", {}, "part of a name|which columns"),
        (INDEXED, {"columns": [0, 1]}, "holds row names"),
        (INDEXED, {"columns": [1, 3]}, "columns 0 to 2, and no 3"),
        (INDEXED, {"columns": ["a", "c"]}, "no one column named 'c'"),
        (INDEXED, {"columns": ["a", 1]}, "both are column 1"),
        (INDEXED, {"columns": 2}, "names the two"),
        (NESTED, {"columns": [0, 1]}, "apply to edge lists"),
        (GRAPHML.format("<graph/><graph/>"), {}, "holds 2 graphs"),
        ("*Vertices 2\n*Edgeslist\n1 2", {}, "Edgeslist' is not read"),
        ("*Vertices 2\n*Edges\n1 3", {}, "'3', which is no vertex"),
        ('{"nodes": [{"id": "a"}], "links": [{"source": 0, "target": 1}]}', {}, "no node has"),
        ('{"a": ["b"]}', {}, "needs `nodes`"),
        ("digraph G {\na -> b\n}", {}, "is Graphviz DOT"),
        ("c ring\np edge 2 1\ne 1 2", {}, "is DIMACS"),
        ("\n".join(nx.generate_gexf(nx.path_graph(2))), {}, "is GEXF"),
        (b"PK\x03\x04\x14\0", {}, "workbook"),
    ],
)
def test_refusals_name_the_cause(saved, text, keys, message):
    with pytest.raises(ValueError, match=message):
        resolve(saved(text), **keys)


def test_names_that_differ_only_in_case_are_noted(saved):
    read = read_graph(saved("from,to\nRiga,Tartu\nTartu,Narva\nNarva,riga"))
    assert "'Riga', 'riga' differ only in case, and are different nodes" in read.notes


def test_positions_have_ids_under_either_key(saved):
    path = saved("id,x,y\n10,0,0\n30,1,1\n20,1,0\n")
    for key in "positions", "file":
        network = resolve(path, key=key, radius=1.2)
        assert (network.names, network.in_degree.tolist()) == (["10", "20", "30"], [1, 2, 1])


def test_advice_leads_to_the_graph_that_was_meant(saved):
    one_way = saved("\n".join(nx.generate_graphml(nx.path_graph(3, nx.DiGraph))))
    for keys in {}, {"largest_component": True}:
        with pytest.raises(InputError, match=r"say `directed: false`; if not, add edges$"):
            resolve(one_way, **keys)
    assert resolve(one_way, directed=False).edges == 2
    with pytest.raises(InputError, match="check the reading") as refusal:
        resolve(saved("a b\nc d\ne f"))
    assert "largest_component" not in str(refusal.value)
    with pytest.raises(InputError, match="largest_component: true"):
        resolve(saved("a b\nb c\ne f"))


@pytest.mark.parametrize(
    ("text", "agents", "edges"),
    [
        (CONTACTS, 4, 3),
        (INDEXED, 4, 4),
        (COMMAS, 3, 2),
        ("4 4\n" + NODES + WEIGHTED, 8, 8),
        (RING, 4, 4),
        (NESTED, 3, 2),
        ("\n".join(nx.generate_graphml(nx.path_graph(3, nx.DiGraph))), 1, 0),
    ],
)
def test_a_folder_of_format_1_keeps_the_releases_reading(saved, text, agents, edges):
    network = resolve(saved(text), folder_format=1, largest_component=True)
    assert (network.agents, network.edges, network.directed) == (agents, edges, False)


def test_weighted_lists_need_no_key(tmp_path):
    for graph in nx.karate_club_graph(), nx.les_miserables_graph():
        nx.write_weighted_edgelist(graph, tmp_path / "g.txt")
        assert as_sets(read_graph(tmp_path / "g.txt")) == edge_sets(graph)


@pytest.mark.parametrize("graph", [nx.cycle_graph(20), nx.barabasi_albert_graph(100, 2, seed=1)])
@pytest.mark.parametrize("seed", range(4))
def test_small_whole_weights_need_no_key(tmp_path, graph, seed):
    rng = np.random.default_rng(seed)
    lines = np.column_stack([graph.edges, rng.integers(1, 4, graph.size())])
    np.savetxt(tmp_path / "g.txt", rng.permutation(lines) if seed else lines, "%d")
    assert as_sets(read_graph(tmp_path / "g.txt")) == edge_sets(graph)


def as_sets(read):
    return {frozenset([read.names[a], read.names[b]]) for a, b in read.pairs}


def edge_sets(graph):
    return {frozenset(map(str, edge)) for edge in graph.edges()}


EXTRAS = {
    "index": lambda rng, count: np.arange(count),
    "line": lambda rng, count: np.arange(count) + 1,
    "shuffled": lambda rng, count: rng.permutation(count),
    "stamp": lambda rng, count: 1_700_000_000 + 20 * np.sort(rng.integers(0, count, count)),
    "seconds": lambda rng, count: np.sort(rng.random(count)) * 60,
    "tick": lambda rng, count: np.sort(rng.integers(0, 5, count)),
    "hops": lambda rng, count: rng.integers(1, 10, count),
    "ones": lambda rng, count: np.ones(count, int),
}
random_graphs = st.builds(
    nx.gnm_random_graph, st.integers(4, 25), st.integers(4, 40), st.integers(0, 10**6)
)
thoroughly = settings(
    max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)


@thoroughly
@given(
    graph=random_graphs,
    before=st.lists(st.sampled_from([*EXTRAS][:6]), max_size=2, unique=True),
    after=st.lists(st.sampled_from([*EXTRAS][3:]), max_size=2, unique=True),
    names=st.sampled_from([int, lambda node: node + 1, lambda node: 7 * node + 100, "n{}".format]),
    ends=st.sampled_from([("source", "target"), ("a", "b")]),
    delimiter=st.sampled_from(", \t;"),
    suffix=st.sampled_from([".txt", ".edges"]),
)
def test_extra_columns_never_give_another_graph(
    tmp_path, graph, before, after, names, ends, delimiter, suffix
):
    pytest.importorskip("pandas")
    graph = nx.relabel_nodes(graph, names)
    # Only a connected graph runs, and an index before scattered pairs can spell a weighted path.
    graph = graph.subgraph(max(nx.connected_components(graph), key=len)).copy()
    assume(graph.size() > 2)
    rng, count = np.random.default_rng(graph.size()), graph.size()
    frame = nx.to_pandas_edgelist(graph, *ends)
    for at, extra in enumerate(before):
        frame.insert(at, extra, EXTRAS[extra](rng, count))
    for extra in after:
        frame[f"last_{extra}"] = values = EXTRAS[extra](rng, count)
        nx.set_edge_attributes(graph, dict(zip(graph.edges, values.tolist(), strict=True)), extra)

    def check(path, first, header=False):
        try:
            read = read_graph(path)
        except InputError:
            plain = not (before or after or first or header)
            assert not plain or count < 20, "only a short list can start with what may be a count"
            read = read_graph(path, columns=[first, first + 1], header=header)
        assert as_sets(read) == edge_sets(graph), path.read_bytes()

    path = tmp_path / f"graph{suffix}"
    for data in True, after or False:
        nx.write_edgelist(graph, path, data=data)
        check(path, 0)
    for index in False, True:
        for header in False, True:
            # Between spaces, the empty cell above the index leaves no trace.
            frame.to_csv(path, sep=delimiter, index=index, header=header)
            check(path, len(before) + index, header)
    if (table := frame.to_numpy()).dtype != object:
        np.savetxt(path, table, delimiter=delimiter)
        check(path, len(before))
        np.save(tmp_path / "graph.npy", table)
        check(tmp_path / "graph.npy", len(before))


@settings(thoroughly, max_examples=25)
@given(graph=random_graphs, directed=st.booleans())
def test_formats_with_a_reader_of_their_own_give_the_graph(tmp_path, graph, directed):
    if directed:
        graph = nx.DiGraph([*graph.edges, (0, 1), (1, 2), (2, 0)])
        graph.remove_edges_from([(1, 0), (0, 2)])
        graph.add_nodes_from(range(max(graph)))
    matrix = 2.5 * nx.to_numpy_array(graph, nodelist=sorted(graph))
    nx.write_graphml(graph, tmp_path / "g.graphml.gz")
    nx.write_gml(nx.relabel_nodes(graph, str), tmp_path / "labelled.gml.bz2")
    nx.write_pajek(graph, tmp_path / "g.net")
    (tmp_path / "g.json").write_text(json.dumps(nx.node_link_data(graph, edges="edges")))
    scipy.io.mmwrite(tmp_path / "dense.mtx", matrix)
    scipy.io.mmwrite(tmp_path / "sparse.mtx", scipy.sparse.coo_array(matrix))
    scipy.sparse.save_npz(tmp_path / "g.npz", scipy.sparse.csr_array(matrix))
    np.savetxt(tmp_path / "g.txt.xz", matrix)
    expected = np.argwhere(matrix if directed else np.triu(matrix)).tolist()
    for path in tmp_path.iterdir():
        read = read_graph(path)
        pairs = np.array(read.labels, int)[read.pairs] if "labelled" in path.name else read.pairs
        assert (len(read.names), read.directed) == (len(graph), directed), path.name
        assert sorted(pairs.tolist()) == expected, path.name


@pytest.mark.parametrize(
    ("text", "settled", "edges"),
    [
        ("0,1\n1,2\n1,4\n2,3\n3,4", {"header": True}, 4),
        ("0,1\n4,3\n0,2\n2,3\n1,4", {"header": True}, 4),
        ("0 2 3\n0 3 5\n1 0 1\n2 3 4\n3 1 2", {"columns": [1, 2]}, 5),
    ],
)
def test_a_list_that_is_a_sound_graph_in_two_ways_is_refused(tmp_path, text, settled, edges):
    (path := tmp_path / "g.csv").write_text(text)
    with pytest.raises(InputError, match=f"`{next(iter(settled))}: "):
        read_graph(path)
    assert len(read_graph(path, **settled).pairs) == edges


@pytest.mark.parametrize("family", [nx.path_graph, nx.cycle_graph, nx.star_graph, nx.wheel_graph])
def test_a_list_that_goes_on_from_0_1_needs_no_key(tmp_path, family):
    nx.write_edgelist(graph := family(7), path := tmp_path / "g.csv", delimiter=",", data=False)
    assert as_sets(read_graph(path)) == edge_sets(graph)
