import io
import zipfile

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import agentnet
from agentnet import limits
from agentnet.errors import InputError
from agentnet.inputs.arrays import read_array

CLEAN = [[0.5, -2, 1234.5], [0, 0.125, 3]]
SPELLINGS = {
    "plain": "0.5,-2,1234.5\n0,0.125,3",
    "windows": "\ufeff0.5,-2,1234.5\r\n0,0.125,3\r\n\r\n",
    "old mac": "0.5,-2,1234.5\r0,0.125,3\r",
    "semicolons": "0,5;-2;1234,5\n0;0,125;3\n",
    "declared delimiter": "sep=;\n0,5;-2;1234,5\n0;0,125;3\n",
    "german thousands": "0,5;-2;1.234,5\n0;0,125;3\n",
    "french thousands": "0,5\t\u22122\t1\u202f234,5\n0\t0,125\t3\n",
    "quoted thousands": '0.5,-2,"1,234.5"\n0,0.125,3\n',
    "quoted decimal commas": '"0,5",-2,"1234,5"\n0,"0,125",3\n',
    "percentages": "50%,-2,1234.5\n0%,12.5%,3\n",
    "aligned with spaces": "  5.0e-01  -2  1234.5\n  0    .125  +3\n",
    "aligned with tabs": "0.5\t-2\t1234.5\n0\t\t0.125\t3\n",
    "comments": "# x,y,z\n0.5, -2, 1234.5 # first\n% more\n0, 0.125, 3\n",
    "title and header": "Rewards, 2024\n\nx,y,z\n0.5,-2,1234.5\n0,0.125,3\n",
    "padded title": "Rewards;;\n;;\n0,5;-2;1234,5\n0;0,125;3\n;;\n",
    "title with spaces": "Rewards of the two agents\n0.5 -2 1234.5\n0 0.125 3\n",
    "units": "x,y,z\nm,kg,s\n0.5,-2,1234.5\n0,0.125,3\n",
    "margins": ",,,,\n,0.5,-2,1234.5,\n,0,0.125,3,\n",
    "pandas": ",0,1,2\n0,0.5,-2,1234.5\n1,0,0.125,3\n",
    "R": '"V1" "V2" "V3"\n"1" 0.5 -2 1234.5\n"2" 0 0.125 3\n',
    "row names": "state,x,y,z\nleft,0.5,-2,1234.5\nright,0,0.125,3\n",
    "row names alone": "left,0.5,-2,1234.5\nright,0,0.125,3\n",
    "header of two lines": '"x\n(m)",y,z\n0.5,-2,1234.5\n0,0.125,3\n',
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_text_as_people_save_it(saved, spelling):
    assert read_array(saved(SPELLINGS[spelling])).tolist() == CLEAN


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("7", [[7]]),
        ("1,2,3", [[1, 2, 3]]),
        ("My values\n1\n2\n", [[1], [2]]),
        ("My values\n0 5 6\n1 7 8", [[0, 5, 6], [1, 7, 8]]),
        ("value\n1\n2\n", [[1], [2]]),
        ("0,1\n1,0", [[0, 1], [1, 0]]),
        ("1,234;2\n3;4", [[1.234, 2], [3, 4]]),
        ("1.234\t2", [[1.234, 2]]),
    ],
)
def test_small_files_keep_two_dimensions(saved, text, values):
    assert read_array(saved(text, "no extension")).tolist() == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n\n4,5\n6,7,8", "line 3: 2 cells, where line 1 has 3"),
        ("2 2 2\n1 2\n3 4", "line 1: 3 cells"),
        ("a,b\n1,\n3,4", "line 2, column 'b': a value is missing"),
        ("1,2\n#N/A,4\n5,6", "line 2, cell 1: a value is missing"),
        ("1,2\n#DIV/0!,4", "line 2, cell 1: '#DIV/0!' is not a number"),
        (",1,2\n3,4,5\n6,7,8", "line 1, cell 1: a value is missing"),
        ("1,O,3\n4,5,6", "line 1: 'O' is not a number"),
        ("1.O\n2\n3", "line 1: '1.O' is not a number"),
        ("1,inf", "'inf' is not finite"),
        ("1.234;2\n3;4", "line 1, cell 1: '1.234' may have a decimal mark or a thousands"),
        ("1,234\t2\n3\t4", "'1,234' may have a decimal mark or a thousands"),
        ("0,5;1\n0.25;2", "line 2, cell 1: '0.25' does not use ','"),
        ("0,5\n0,05", "line 2: '0,05' may be one number or two"),
        ("value\n0,5\n0,25", "line 2: .*decimal commas"),
        ("0,5 100,25\n0,5 200,75", "'5 100' is not a number"),
        ("0,1,2\n0.5,0.5,0.0\n0.1,0.2,0.7", "column numbers that pandas writes"),
        ("a,1,2\nb,3,4\nTotal,4,6", "line 3: 'Total' starts a row of totals"),
        ('1,"2\n3,4\n', "line 1: unbalanced quotes"),
        ("1,2".encode("utf-16-le"), "not UTF-8"),
        ("\n# nothing\n", "no data"),
    ],
)
def test_doubtful_text_is_refused(saved, text, message):
    with pytest.raises(InputError, match=f"data.csv.*{message}"):
        read_array(saved(text))


@settings(
    max_examples=100,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    values=arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, min_side=2),
        elements=st.floats(allow_nan=False, allow_infinity=False),
    ),
    dialect=st.sampled_from([",.", "\t.", " .", "|.", ";,", "\t,"]),
    preamble=st.sampled_from(["", "Results\n", "\ufeffRun 7 of the trial that began on 3 May\n\n"]),
    header=st.booleans(),
)
def test_every_float_survives_every_dialect(saved, values, dialect, preamble, header):
    delimiter, mark = dialect
    rows = [[f"{value:.17e}".replace(".", mark) for value in row] for row in values]
    names = [[f"x{i}" for i in range(values.shape[1])]] * header
    text = preamble + "\r\n".join(delimiter.join(row) for row in names + rows)
    assert read_array(saved(text)).tobytes() == values.tobytes()


def test_text_longer_than_a_chunk_keeps_its_rows_and_line_numbers(saved):
    values = np.arange(300_000).reshape(-1, 10) / 4
    text = "\n".join(";".join(map(str, row)) for row in values.tolist()).replace(".", ",")
    assert np.array_equal(read_array(saved(text)), values)
    with pytest.raises(InputError, match="line 30000, cell 10"):
        read_array(saved(text + "x"))


def test_binary_formats_give_c_ordered_floats(tmp_path):
    cube = np.asfortranarray(np.arange(24, dtype=">i4").reshape(2, 3, 4))
    sparse = scipy.sparse.csr_array(CLEAN)
    np.save(tmp_path / "a.npy", cube)
    np.savez_compressed(tmp_path / "a.npz", P=cube, R=CLEAN)
    np.savez(tmp_path / "one.npz", cube)
    scipy.io.savemat(tmp_path / "a.mat", {"P": cube, "S": sparse})
    scipy.sparse.save_npz(tmp_path / "sparse.npz", sparse)
    for name, key in ("a.npy", None), ("a.npz", "P"), ("one.npz", None), ("a.mat", "P"):
        found = read_array(tmp_path / name, key)
        assert found.dtype == np.float64
        assert found.flags.c_contiguous
        assert np.array_equal(found, cube)
    assert read_array(tmp_path / "a.mat", "S").tolist() == CLEAN
    assert read_array(tmp_path / "sparse.npz").tolist() == CLEAN


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.array([{}, 1], dtype=object), "pickled"),
        (np.array([1j]), "not real numbers"),
        (np.array(["1"]), "not real numbers"),
        (np.zeros((0, 3)), "empty"),
        (np.array([[0, np.nan]]), r"entry \[0, 1\] is nan"),
    ],
)
def test_only_finite_real_arrays_are_read(tmp_path, value, message):
    np.save(tmp_path / "a.npy", value)
    with pytest.raises(InputError, match=message):
        read_array(tmp_path / "a.npy")


@pytest.mark.parametrize(("name", "key"), [("a.npz", None), ("a.npz", "Q"), ("a.mat", "Q")])
def test_a_wrong_key_lists_the_right_ones(tmp_path, name, key):
    np.savez(tmp_path / "a.npz", P=CLEAN, R=CLEAN)
    scipy.io.savemat(tmp_path / "a.mat", {"P": CLEAN, "R": CLEAN})
    with pytest.raises(InputError, match="holds 'P', 'R'"):
        read_array(tmp_path / name, key)


def test_matlab_files_that_hold_no_readable_array(saved, tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"s": {"x": 1}})
    with pytest.raises(InputError, match="MATLAB struct"):
        read_array(tmp_path / "a.mat")
    with pytest.raises(InputError, match="'-v7'"):
        read_array(saved(b"MATLAB 7.3".ljust(124) + b"\x00\x02IM", "a.mat"))


@pytest.mark.parametrize(
    ("count", "message"), [(limits.MAX_ARRAY_VALUES + 1, "over the limit"), (10**8, "cut short")]
)
def test_a_header_is_not_trusted_with_memory(saved, tmp_path, count, message):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (count,)}
    )
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("P.npy", header.getvalue())
    for path in saved(header.getvalue(), "a.npy"), tmp_path / "a.npz":
        with pytest.raises(InputError, match=message):
            read_array(path)


@pytest.mark.parametrize(
    ("text", "in_doubt"),
    [
        ("0,5\n-1,2\n10,7", True),
        ("a,b\n0,5\n-1,25\n2,75", False),
        ("0,5\n1,-25\n2,75", False),
        ("0,5\n1,2.5\n2,75", False),
        ("0 5\n1 25\n2 75", False),
    ],
)
def test_two_columns_that_may_be_one_with_decimal_commas_are_noted(text, in_doubt, tmp_path):
    (tmp_path / "v.csv").write_text(text)
    problem = {"kind": "consensus", "values": "v.csv"}
    notes = agentnet.check({"rounds": 1, "network": "ring", "problem": problem})["notes"]
    assert any("If 0,5 is one number, write it as 0.5" in note for note in notes) == in_doubt


@pytest.mark.parametrize(
    "text", ["0,5\n-1,25\n2,75", "0,5\n0,2\n0,7", "12,5\n13,7\n11,2", "1,5\n-0,5\n2,5"]
)
@pytest.mark.parametrize("key", ["values", "positions"])
def test_a_likely_column_of_decimal_commas_is_refused_until_it_is_settled(text, key, tmp_path):
    config = {"rounds": 1, "network": "ring", "problem": {"kind": "consensus", "values": "v.csv"}}
    if key == "positions":
        config["network"] = {"positions": "v.csv", "radius": 100}
        config["problem"] = {"kind": "consensus", "dimension": 1}
    (tmp_path / "v.csv").write_text(text)
    with pytest.raises(InputError, match=r"v\.csv may be one column, with decimal commas"):
        agentnet.check(config)
    for settled, width in (text.replace(",", "."), 1), (f"a,b\n{text}", 2):
        (tmp_path / "v.csv").write_text(settled)
        assert agentnet.check(config)["dimension"] == (width if key == "values" else 1)


def test_two_columns_of_one_range_are_two(tmp_path):
    (tmp_path / "v.csv").write_text("3,12\n7,19\n15,4")
    config = {"rounds": 1, "network": "ring", "problem": {"kind": "consensus", "values": "v.csv"}}
    assert agentnet.check(config)["dimension"] == 2


def test_the_shape_that_a_key_needs_settles_decimal_commas(tmp_path):
    (tmp_path / "v.csv").write_text("0,5\n1,25\n2,75")
    problem = {"kind": "td", "transitions": [[0.5, 0.5]] * 2, "rewards": "v.csv", "discount": 0.5}
    config = {"rounds": 1, "network": "ring", "problem": problem, "method": {"step": 1}}
    assert agentnet.check(config)["agents"] == 3
    with pytest.raises(InputError, match=r"(?s)found 3 × 2.*write it as 0\.5"):
        agentnet.check(config | {"method": {"step": "v.csv"}})
