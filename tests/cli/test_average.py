import io
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bitkin import MultiTaskAveraging, average

GROUPS, VALUES = ["007", "NA", "=$x$", "007", "NA"], [1.5, 2, -3, 1234.25, 0.5]
LINE = "average table --value value --group shop"
TABLES = [
    "shop,value\n007,1.5\nNA,2\n=$x$,-3\n007,1234.25\nNA,.5",
    "\ufeffSales\r\n\r\nValue;SHOP\r\n1,5;007\r\n2;NA\r\n;\r\n-3;=$x$\r\n1.234,25;007\r\n0,5;NA",
    'id\tshop\tvalue\n1\t007 \t1.5\n2\tNA\t2e0\n3\t"=$x$"\t-3\n4\t007\t1,234.25\n5\tNA\t0.500\n',
    None,
]


@pytest.mark.parametrize("text", TABLES)
def test_every_form_of_a_table_gives_the_librarys_answer(command, text):
    if text is None:
        pd.DataFrame({"Shop": pd.Categorical(GROUPS), "value": VALUES}).to_parquet("table")
    else:
        Path("table").write_bytes(text.encode())
    out, err = command(f"{LINE} --level 0.8")
    found, m = (
        pd.read_csv(io.StringIO(out), keep_default_na=False),
        MultiTaskAveraging().fit(VALUES, GROUPS),
    )
    assert list(found) == ["group", "count", "mean", "estimate", "std_error", "low", "high"]
    assert found.pop("group").tolist() == ["007", "'=$x$", "NA"]
    assert err.lower() == "bitkin: table: 5 rows; groups: 'shop'; values: 'value'.\n"
    assert_allclose(
        found.T, [m.counts_, m.sample_means_, m.means_, m.std_errors_, *m.interval(0.8)]
    )


@pytest.mark.parametrize(
    "roles",
    [
        {"value": "m", "weight": "n"},
        {"successes": "s", "trials": "n"},
        {"mean": "m", "sd": "s", "n": "n"},
    ],
)
def test_totals_and_nested_groups_are_as_in_the_library(command, roles):
    frame = pd.DataFrame(
        {"city": [*"aaabbbbb"], "shop": [*"xyzxyzzw"], "n": [9, 4, 7, 30, 8, 5, 6, 0]}
    )
    frame = frame.assign(s=[1, 0, 2, 5, 6, 4, 3, 0], m=[1.5, 2, 1, 4, 5, 3, 6, None])
    frame.to_csv("table", index=False)
    options = " ".join(f"--{role} {name}" for role, name in roles.items())
    out = command(f"average table --group city --group shop --nested {options} --plot a.png").out
    expected = average(frame, ["city", "shop"], nested=True, **roles)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(out)), expected, check_dtype=False)


def test_empty_cells_are_counted_and_the_plot_is_written(command):
    Path("table").write_text(TABLES[0] + "\n007,\n,4\nNA,NA\n")
    assert "empty cell: 3." in command(f"{LINE} --plot a.SVG").err
    assert "=$x$ (1)" in Path("a.SVG").read_text()


def test_a_total_row_is_left_out_aloud(command):
    Path("table").write_text("shop,value\na,1\na,2\nTotal,3\n")
    out, err = command(LINE)
    assert (out.count("\n"), "line 4: the total" in err) == (2, True)


@pytest.mark.filterwarnings("ignore")
def test_decimal_settles_a_doubt(command):
    Path("table").write_text("shop;value\na;1,234\n")
    assert "a,1,1.234," in command(f"{LINE} --decimal ,").out
    assert "a,1,1234," in command(f"{LINE} --decimal .").out


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("shop,price\na,1\n", "", "no column called 'value'"),
        ("shop,value\na,1\nb,two\n", "", "line 3: 'two' is not a finite number"),
        ("shop,value\na,1,5\n", "", "line 2: it has 3 cells"),
        ("shop;value\na;1,5\nb;2.5\n", "", "line 3: '2.5'"),
        ("shop;value\na;1.234\n", "", "--decimal"),
        ("shop,value\na,\n", "", "No row"),
        ("shop,value\na,1\nb,5\nTotal,3\n", "", "looks like a total"),
        ("shop,value\na,1\na Total,1\nb,2\n", "", "line 3: 'a Total' looks like a subtotal"),
        ("PAR1 and then nothing", "", "cannot be read"),
        (TABLES[0], "--trials value", "one way"),
        (TABLES[0], "--weight value", "'value' has -3 in line 4"),
        (TABLES[0], "--level 95", "level"),
        (TABLES[0], "--plot a.doc", ".png"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(command, text, options, message):
    Path("table").write_text(text)
    out, err = command(f"{LINE} {options}", status=2)
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


@pytest.mark.parametrize(
    ("name", "warns"), [("BETA", True), ("Beta.", True), ("\uff22eta", True), ("Betas", False)]
)
def test_groups_that_are_spelt_nearly_alike_stay_apart_with_a_warning(command, name, warns):
    Path("table").write_text(f"shop,value\nBeta,1\nBeta,2\n{name},4\nAlpha,3\n", "utf-8")
    out, err = command(LINE)
    assert len(out.splitlines()) == 4
    assert ("are two groups" in err) == warns
