import pytest

from kappa2 import InputError
from kappa2_problems.families.cases import families
from kappa2_problems.suite import built_in_suites, load_suite

MINE = 'replicates = 2\n[[cases]]\nfamily = "graded"\nshape = ["8x2", "9x2"]\nlog10_kappa = [1, 2, 2.0]\n'


@pytest.mark.parametrize("name", ["quick", "default"])
def test_suite_has_every_family(name):
    assert {cell.family for cell, _ in load_suite(name).cells} == set(families())


def test_a_copy_of_a_built_in_suite_gives_the_same_cases(tmp_path):
    for name, path in built_in_suites().items():
        (tmp_path / "copy.toml").write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        assert load_suite(tmp_path / "copy.toml").definition()["cells"] == load_suite(name).definition()["cells"]


def test_options_replace_the_files_values_and_no_case_comes_twice(tmp_path):
    (path := tmp_path / "mine.toml").write_text(MINE)
    assert len(load_suite(path)) == 8
    assert [case.id for case in load_suite(path, shape="20 X 3", dtype="float32", replicates=1, seed=7)] == [
        "graded/20x3/float32/log10_kappa:1/seed:7/draw:0",
        "graded/20x3/float32/log10_kappa:2/seed:7/draw:0",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[cases]\n", "line 1"),
        ("", r"no \[\[cases\]\]"),
        ("cases = 3", "needs a family and a shape"),
        ('include = "mine.toml"', "includes itself"),
        (MINE.replace("replicates", "replicate"), "Did you mean 'replicates'"),
        (MINE.replace("= 2\n", "= 0\n"), "replicates must be a whole number"),
        (MINE.replace("graded", "gradd"), "Did you mean 'graded'"),
        (MINE.replace("log10_kappa", "log_kappa"), "Did you mean 'log10_kappa'"),
        (MINE.replace("2.0", "nan"), "log10_kappa must be a number from 0 to 20"),
        (MINE.replace("[1, 2, 2.0]", "[]"), "lists no values"),
        (MINE.replace("8x2", "8 by 2"), "such as 200x10"),
        (MINE.replace("8x2", "900000000x20"), "too large"),
        (MINE + 'dtype = "float16"', "Unknown dtype"),
        (MINE + "seed = 1", "at the top"),
    ],
)
def test_a_broken_suite_file_is_named_with_its_fault(tmp_path, text, message):
    (path := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        load_suite(path)
