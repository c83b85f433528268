"""Files as people save them give the numbers that were typed, or a message that names the cause."""

import re
import zipfile
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("formulaic")
pytest.importorskip("clevercsv")

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from kappa2_problems.errors import InputError
from kappa2_problems.tables import grid
from kappa2_problems.tables.arrays import from_arrays
from kappa2_problems.tables.design import FileOptions
from kappa2_problems.tables.formula import from_formula

CLEAN = "größe,g,y\n1.5,a,0.1\n-2.25,b,1250.5\n3,a,7\n4.125,b,-0.3\n"
X = [[1, 1.5, 0], [1, -2.25, 1], [1, 3, 0], [1, 4.125, 1]]
Y = [0.1, 1250.5, 7, -0.3]
FORMULA = "y ~ größe + g"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def design(tmp_path):
    def read(content, formula=FORMULA, name="data [1].csv", weights=None, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return from_formula(tmp_path / name, formula, weights, options=FileOptions(**options))

    return read


def is_clean(design):
    return design.numbers.X.tolist() == X and design.numbers.y.tolist() == Y and design.kept.all()


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": re.sub(r"[^;\n]+", r'"\g<0>"', GERMAN).replace(";", ","),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "quoted and padded": re.sub(r"[^,\n]+", r' "\g<0>" ', CLEAN),
    "single quotes": re.sub(r"[^,\n]+", r"'\g<0>'", CLEAN),
    "separator after the rows only": CLEAN.replace("\n", ",\n").replace("y,", "y"),
    "a name on two lines": CLEAN.replace("größe", '"größe\n"'),
    "a late accent": ("\n" * 250_000 + CLEAN).encode("cp1252"),
    "padded": CLEAN.replace(",", " , "),
    "blank rows": "\n" + CLEAN.replace("3,a", "\n  \n,,\n3,a") + ",,\n\n",
    "title": "Messung, März 2024\n\n" + GERMAN,
    "metadata": "Rows,4\nExported,2024-01-01\n\n" + CLEAN,
    "group names": "inputs,,output\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "last separator": CLEAN.replace("\n", ",\n"),
    "index": "".join(f"{at or ''},{line}\n" for at, line in enumerate(CLEAN.splitlines())),
    "capitals": CLEAN.replace("größe,g,y", "Größe,G,Y"),
    "separate accent": CLEAN.replace("ö", "o\u0308"),
    "typographic minus": CLEAN.replace("-", "−"),
    "exponents": CLEAN.replace("1250.5", "+1.2505E+03"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_gives_the_same_numbers(design, content):
    assert is_clean(design(content))


REFUSED = {
    "'about 3' on line 4, which is not a number": CLEAN.replace("3,a", "about 3,a"),
    "'#DIV/0!' on line 4": CLEAN.replace("3,a", "#DIV/0!,a"),
    "'kg' on line 2": CLEAN.replace("y\n", "y\ncm,,kg\n"),
    "'1.5 cm' on line 2": re.sub(r"(?m)^[-\d.]+", r"\g<0> cm", CLEAN),
    "'USD 1.5' on line 2": re.sub(r"(?m)^[-\d.]+", r"USD \g<0>", CLEAN),
    "'(2.25)' on line 3": CLEAN.replace("-2.25", "(2.25)"),
    "'3²' on line 4": CLEAN.replace("3,a", "3²,a"),
    "'inf' on line 4, but every value must be finite": CLEAN.replace("3,a", "inf,a"),
    "'1e999' on line 4, which is too large": CLEAN.replace("3,a", "1e999,a"),
    "'1,250.5' on line 3, with a mark that may set off thousands": CLEAN.replace("1250.5", '"1,250.5"'),
    "'7.000' on line 4, with a mark that may set off thousands": GERMAN.replace(";7", ";7.000"),
    "'1.500' on line 2, where the mark could be decimal": "größe;g;y\n1.500;a;1\n2.250;b;2\n300;a;4\n",
    "'-2.25' on line 3, but others of its numbers": GERMAN.replace("-2,25", "-2.25").replace("3;", "3,5;"),
    "line 3 has 4": CLEAN.replace("1250.5", "1,250.5"),
    "The columns are: 'x', 'g', 'z'": GERMAN.replace("größe;g;y", "x;g;z"),
    "line 4 has 2": CLEAN.replace("3,a,7", "3,7"),
    "line 506 has 11": CLEAN + "1,a,2\n" * 500 + "1,a,2,,,,,,,,3\n",
    r"'1\x005' on line 2, which is not": CLEAN.replace("1.5", "1\x005"),
    "line 6 has 1 (it starts with 'Source: us')": CLEAN + "Source: us\n",
    "line 6 ('Total') looks like a row of totals": CLEAN + "6.375,Total,1257.3\n",
    "a quote on line 3 is never closed": 'größe,y,g\n1,2,a\n2,3,"b\n3,5,a\n4,4,b\n',
    "both called 'y'": "größe,g,y,y\n1,a,2,3\n",
    "no column 'größe'. The columns are: 'grösse2', 'g', 'y'": CLEAN.replace("größe", "grösse2"),
    "line 1 holds numbers": "1,2,3\n4,5,6\n",
    "no rows under the header": "größe,g,y\n",
    "the file is empty": "",
    "Every row has a missing value (größe: 2)": "größe,g,y\n,a,1\n,b,2\n",
    "two underscores": CLEAN.replace(",b,", ",__b,"),
}


@pytest.mark.parametrize(("message", "content"), REFUSED.items(), ids=range(len(REFUSED)))
def test_a_doubtful_file_is_refused_with_its_cause(design, message, content):
    with pytest.raises(InputError, match=re.escape(message)):
        design(content)


def test_options_settle_what_a_file_leaves_open(design):
    assert is_clean(design(CLEAN.replace("1250.5", '"1,250.5"'), decimal="."))
    assert is_clean(design(GERMAN.replace("1250,5", "1.250,5"), decimal=","))
    assert is_clean(design(GERMAN.replace("1250,5", "1\u00a0250,5"), decimal=","))
    assert is_clean(design(CLEAN.replace(",", "   "), delimiter=" "))
    assert is_clean(design(CLEAN.replace(",", "§"), delimiter="§"))
    assert is_clean(design(CLEAN.replace("größe", "рост").encode("cp1251"), "y ~ рост + g", encoding="cp1251"))
    assert design("x;y\n1.500;1\n2.250;2\n", "y ~ x", decimal=",").numbers.X[:, 1].tolist() == [1500, 2250]


@settings(max_examples=15)
@given(st.lists(st.floats(-1e300, 1e300), min_size=2, max_size=20), st.sampled_from(".,"))
def test_decimals_beside_a_tie_round_to_the_nearest_float(tmp_path_factory, floats, mark):
    ties = [(Fraction(x) + Fraction(np.nextafter(x, np.inf))) / 2 for x in floats]
    texts = [f"{t.numerator * 10**1100 // t.denominator + step}" for t in ties for step in (-1, 0, 1)]
    texts = [f"{Decimal(f'{text}e-1100'):e}" for text in texts]
    path = tmp_path_factory.mktemp("ties") / "ties.tsv"
    path.write_text("x\ty\n" + "".join(f"1\t{text.replace('.', mark)}\n" for text in texts))
    assert from_formula(path, "y ~ 1").numbers.y.tolist() == [float(Fraction(text)) for text in texts]


def test_rows_with_missing_values_are_dropped_and_counted(design):
    found = design("x,g,unused,y\n1,a,,1\n,z,1,2\n3,b,1,NA\n4,b,1,n/a\n5,,1,3\n6,b,1,4\n", "y ~ x + g")
    assert found.numbers.X.tolist() == [[1, 1, 0], [1, 6, 1]]
    assert found.rows.tolist() == [0, 5]
    assert "Dropped 4 of 6 rows for missing values (y: 2, x: 1, g: 1)." in found.notes


def test_a_row_of_totals_without_a_label_is_pointed_out(design):
    assert "line 5 is the sum of the rows above it" in design("x,y\n1,5\n3,2\n7,4\n11,11\n", "y ~ x").notes[0]


def test_a_stray_word_is_found_however_far_down_and_c_makes_it_a_level(design):
    content = "x,y\n" + "1,2\n2,3\n" * 30_000 + "three,4\n"
    with pytest.raises(InputError, match=r"'three' on line 60002.*C\(x\)"):
        design(content, "y ~ x")
    assert design(content, "y ~ C(x)").columns == ["Intercept", "C(x)[T.2]", "C(x)[T.three]"]


@pytest.mark.parametrize(
    ("written", "read"), [(r'"a \"b\", c"', 'a "b", c'), (r'"a\"", c"', r"a\", c"), ('"c:\\"', "c:\\")]
)
def test_quotes_inside_a_field(design, written, read):
    assert design(f"g,y\nA,1\n{written},2\n", "y ~ g").columns[1] == f"g[T.{read}]"


def test_rows_keep_their_lines_and_fields_across_batches(design, monkeypatch):
    monkeypatch.setattr(grid, "BATCH_CELLS", 1000)
    rows = ['1, "two,\nlines",2\n' if k % 7 == 0 else "\n" if k % 5 == 0 else "3,b,4\n" for k in range(900)]
    found = design("x,g,y\n" + "".join(rows), "y ~ g")
    assert (found.columns[1], len(found.kept)) == ("g[T.two,\nlines]", 900 - rows.count("\n"))
    for at in range(397, 402):
        before = "x,g,y\n" + "".join(rows[:at])
        for row, fault in {"5,b": "has 2", "5,b,6,7": "has 4", '5,"b': "is never closed"}.items():
            with pytest.raises(InputError, match=f"line {len(before.splitlines()) + 1} {fault}"):
                design(f"{before}{row}\n3,b,4\n", "y ~ x")


def test_labels_that_are_one_number_stay_apart_with_a_warning(design):
    content = "v,y\n1.1,1\n1.10,2\n1.2,4\n"
    found = design(content, "y ~ C(v)")
    assert found.columns == ["Intercept", "C(v)[T.1.10]", "C(v)[T.1.2]"]
    assert "'1.1' and '1.10' are two levels. If they are one number, write C(+v)" in found.notes[0]
    assert design("v,y\n1,1\n1.0,2\n2,4\n", "y ~ C(v)").numbers.X.tolist() == [[1, 0], [1, 0], [1, 1]]
    assert design(content, "y ~ C(+v)").numbers.X.tolist() == [[1, 0], [1, 0], [1, 1]]


@pytest.mark.parametrize("spelling", ["North", "north.", "ｎｏｒｔｈ"])
def test_levels_that_look_alike_are_named(design, spelling):
    notes = design(f"g,y\nnorth,1\nsouth,2\n{spelling},4\n", "y ~ g").notes
    assert any(note.startswith("Warning") and repr(spelling) in note and "'north'" in note for note in notes)
    assert not any("Warning" in note for note in design("g,y\nnorth,1\nsouth,2\n", "y ~ g").notes)


def test_long_identifiers_stay_apart(design):
    assert design(f"id,y\n{10**18},1\n{10**18 + 1},2\n", "y ~ C(id)").numbers.X.tolist() == [[1, 0], [1, 1]]


def test_a_long_formula():
    names = [f"x{j}" for j in range(999)]
    assert from_formula(dict.fromkeys([*names, "y"], (1.0, 2.0)), f"y ~ {' + '.join(names)}").columns[1:] == names


def test_parquet_and_frames(tmp_path):
    columns = {"größe": [row[1] for row in X], "g": list("abab"), "y": [Decimal(str(y)) for y in Y]}
    pq.write_table(pa.table(columns), tmp_path / "data.parquet")
    for data in (tmp_path / "data.parquet", pa.table(columns), pd.DataFrame(columns, index=[7, 7, 1, 0]), columns):
        assert is_clean(found := from_formula(data, FORMULA))
        assert next(found.decimals()).y.fractions()[0] == Fraction(1, 10)
    pd.DataFrame(columns).astype({"g": "category"}).set_index("größe").to_parquet(tmp_path / "indexed.parquet")
    assert is_clean(from_formula(tmp_path / "indexed.parquet", FORMULA))
    ordered = pd.DataFrame(columns | {"g": pd.Categorical(list("abab"), categories=["z", "b", "a"])})
    assert from_formula(ordered, "y ~ g").columns == ["Intercept", "g[T.a]"]
    with pytest.raises(InputError, match="'oops' on row 2"):
        from_formula(columns | {"größe": [1.5, 2, "oops", None]}, FORMULA)


def test_a_workbook(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    rows = [["Survey"], [], ["größe", "g", "y"], *([x[1], g, y] for x, g, y in zip(X, "abab", Y, strict=True))]
    for at, row in enumerate(rows):
        for column, value in enumerate(row):
            sheet.cell(at + 3, column + 2, value)
    book.save(path := tmp_path / "data.xlsx")
    assert is_clean(from_formula(path, FORMULA))
    sheet["B7"] = "two"
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match=r"'Data', 'Data Copy'\. Name one with --sheet"):
        from_formula(path, FORMULA)
    with pytest.raises(InputError, match="'two' on row 7"):
        from_formula(path, FORMULA, options=FileOptions(sheet="Data"))
    sheet["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(InputError, match="reaches to cell XFD1048576"):
        from_formula(path, FORMULA)


def test_an_open_document_sheet(tmp_path):
    def cell(text):
        kind = f'"float" office:value="{text}"' if text[-1].isdigit() else '"string"'
        return f"<table:table-cell office:value-type={kind}><text:p>{text}</text:p></table:table-cell>"

    lines = ["Survey", *CLEAN.splitlines()]
    rows = "".join(f"<table:table-row>{''.join(map(cell, line.split(',')))}</table:table-row>" for line in lines)
    with zipfile.ZipFile(path := tmp_path / "data.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="Data">{rows}</table:table>')
    assert is_clean(found := from_formula(path, FORMULA))
    assert found.place(0) == "row 3"


@pytest.mark.parametrize("name", ["data.xlsx", "data.xls", "data.parquet", "data.csv"])
def test_a_file_of_another_kind_is_refused(design, name):
    with pytest.raises(InputError, match=name):
        design(bytes(range(256)) * 8, name=name)


def test_a_header_is_never_run(design, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}.strip(), mode=chr(119))"
    found = design(f"{code}\t`{{0}}\tC\ty\n1\t2\t3\t4\n2\t1\t5\t3\n", "y ~ . + C(C)")
    assert found.columns == ["Intercept", code, "`{0}", "C", "C(C)[T.5]"]
    assert not (tmp_path / "ran").exists()


def test_names_in_expressions(design):
    content = "Sepal.Length,body mass,id,w,y\n1,2,3,1,4\n2,4,5,2,3\n"
    found = design(content, "y ~ 0 + I(Sepal.Length**2) + log2(`body mass`) + I(id + 1) + Q('body mass'):id")
    assert found.numbers.X.tolist() == [[1, 1, 4, 6], [4, 2, 6, 20]]
    assert design(content, "Y ~ . - ID", weights="w").columns == ["Intercept", "Sepal.Length", "body mass"]


def test_the_decimals_go_through_the_formula_exactly(design):
    (exact,) = design("x,g,y\n0.1,a,0.3\n0.7,b,1e-999999\n", "y ~ 0 + g:I(x**2 - 0.2) + log(x)").decimals()
    X = np.column_stack([column.fractions() for column in exact.X])
    assert X.tolist() == [[np.log(0.1), Fraction("-0.19"), 0], [np.log(0.7), 0, Fraction("0.29")]]
    assert exact.y.fractions().tolist() == [Fraction("0.3"), 0]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("größe + g", "has no response"),
        ("y ~ (größe", "cannot be read"),
        ("y ~ größe | g", "no '|'"),
        ("y ~ 0", "no column to fit"),
        ("y + größe ~ g", "one response"),
        ("g ~ y", "g must be one column of numbers"),
        ("y ~ . - typo", "no column 'typo'"),
        ("y ~ log(größe)", "log(größe) is nan on line 3"),
        ("y ~ I(größe^2)", "A power is written **"),
        ("y ~ nothing(größe)", "NameError"),
        ("y ~ I(3)", "one value for each row"),
        ("y ~ C(g, levels=['a'])", "outside of the nominated levels"),
        ("y ~ (größe + g)**30", "expands to more than the limit"),
        ("y ~ (.)**30", "expands to more than the limit"),
        ("y ~ " + "*".join(["g", "größe"] * 15), "expands to more than the limit"),
        ("y ~ poly(größe, 1000000)", "the limit is 1,000"),
    ],
)
def test_a_bad_formula_is_refused_with_its_cause(design, formula, message):
    with pytest.raises(InputError, match=re.escape(message)):
        design(CLEAN, formula)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ C(id)", r"C\(id\) makes 300,000"),
        ("y ~ C(a):C(b)", r"C\(a\):C\(b\) makes 720,000"),
        ("y ~ C(a)", "200,000,000 entries"),
    ],
)
def test_a_model_past_the_limits_is_refused_before_it_is_built(formula, message):
    ids = np.arange(300_000)
    with pytest.raises(InputError, match=message):
        from_formula({"id": ids, "a": ids % 900, "b": ids % 800, "y": ids / 2}, formula)


@pytest.mark.parametrize("row", ["{y},{x},{note}", "{note},{y},{x}", "{y},{note},{x}"])
def test_rows_between_two_ditto_marks_are_not_lost(design, row):
    def file(*notes):
        lines = [row.format(y=k * k, x=k, note=note) for k, note in enumerate(notes)]
        return "\n".join([row.format(y="y", x="x", note="note"), *lines, ""])

    with pytest.raises(InputError, match="a quote on line 3 is closed only on line 5"):
        design(file("wet", '"', "dry", '"', "wet", "dry"), "y ~ x")
    for note in ('"one, two, three\nfour"', '"one\ntwo, three, four"', '"one, two\nthree, four"'):
        assert design(file("wet", note, "dry"), "y ~ x").numbers.y.tolist() == [0, 1, 4]


def test_a_series_in_another_order_is_not_paired_by_position():
    frame = pd.DataFrame({"y": [1.0, 2, 4], "x": [3.0, 1, 2], "w": [1.0, 2, 3]})
    ordered = frame.sort_values("x")
    with pytest.raises(InputError, match="weights has the data's row labels in another order"):
        from_formula(ordered, "y ~ x", frame.w)
    with pytest.raises(InputError, match="y has the data's row labels in another order"):
        from_arrays(ordered[["x"]], frame.y)
    assert from_formula(ordered, "y ~ x", ordered.w).numbers.weights.tolist() == [2, 3, 1]


def test_durations_are_not_read_in_their_storage_unit():
    with pytest.raises(InputError, match="holds durations"):
        from_formula({"y": [1, 2, 4], "x": pd.to_timedelta([1, 2, 3], "D")}, "y ~ x")


def test_a_power_that_does_nothing_is_pointed_out(design):
    assert any("write I(größe**2)" in note for note in design(CLEAN, "y ~ größe + größe^2").notes)
    assert not any("power" in note for note in design(CLEAN, "y ~ (größe + g)**2 + I(größe**2)").notes)


@pytest.mark.parametrize(
    ("content", "formula", "remedy"),
    [
        (CLEAN, "y ~ factor(g)", "Write C(column)"),
        (CLEAN, "y ~ g + offset(größe)", "Pass --offset"),
        (CLEAN, "cbind(y, größe) ~ g", "successes + failures"),
        ('"y"\t"x"\n"1"\t2\t3\n"2"\t4\t4\n', "y ~ x", "give that column a name"),
        ("y x\n1 2\n3 5\n", "y ~ x", "--delimiter ' '"),
    ],
)
def test_habits_from_r_get_their_remedy(design, content, formula, remedy):
    with pytest.raises(InputError, match=re.escape(remedy)):
        design(content, formula)


def test_a_block_of_summary_rows_is_not_data(design):
    with pytest.raises(InputError, match=r"line 7 \('Mean'\) looks like a row of totals"):
        design(CLEAN + "\n1.6,Mean,314\n2.8,Std. dev.,624\n4,N,4\n")
    assert len(design(CLEAN + "1,Average,3\n2,Good,6\n").numbers.y) == 6


def test_values_past_the_last_name_are_pointed_out(design):
    assert any("past the last name" in note for note in design("y,x,,\n1,5,2,5\n2,5,3,1\n", "y ~ x").notes)
    assert not design("y,x,\n1,5,checked\n2,6,\n", "y ~ x").notes
