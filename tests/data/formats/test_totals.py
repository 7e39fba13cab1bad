"""Rows that are no data: totals below the table, and units below its header."""

import csv
import io

import pytest
import xlsxwriter

from towpath.data import formats

TABLE = [["name", "city", "amount"], ["SECRET", "Gent", 1000], ["Bo", "two\nlines", 200.5], ["Cy", '5" disk', 34]]


def saved(name, rows):
    if name == "t.csv":
        csv.writer(text := io.StringIO(), delimiter=";").writerows(rows)
        return text.getvalue()
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate(rows):
            sheet.write_row(row, 0, cells)
    return file.getvalue()


@pytest.fixture(params=["t.csv", "t.xlsx"])
def name(request):
    return request.param


@pytest.mark.parametrize(
    "below",
    [
        [["Total", "", 1234.5]],
        [["", "GRAND TOTAL:", 99]],
        [["Summe", "alle", "1234.50 €"]],
        [["Total (3 people)", "-", "$1,234.50"]],
        [["", "", 1234.5]],
        [["Totaal", "", 1234.5], ["", "", ""], ["Exported on Monday", "", ""]],
    ],
)
def test_totals_fail_the_run_until_the_setting_decides(files, any_block_size, name, below):
    content = saved(name, [*TABLE, ["", "", ""], *below])
    assert "row 6: this looks like the totals" in files.refusal(name, content)
    assert files.read(name, content, totals_row="skip").equals(files.read(name, saved(name, TABLE)))
    assert files.read(name, content, totals_row="keep").height > 3


@pytest.mark.parametrize(
    "below",
    [
        [["Total", "Paris", 7]],
        [["Total Fitness", "", 7]],
        [["Summer", "", 1234.5]],
        [["Di", "", 1234.5]],
        [["", "", 7]],
        [["Total", "", 7], ["Di", "Gent", 1]],
        [["Total", "", 7], ["Di", "Gent", 1], ["Total", "", 1]],
        [["Di", "quoted\nTotal;;1234.5\nnote", ""]],
    ],
)
def test_rows_that_only_resemble_totals_are_data(files, name, below):
    for settings in ({}, {"totals_row": "skip"}):
        assert files.read(name, saved(name, TABLE + below), **settings).height == 3 + len(below)


def split(text):
    return [row.split(",") for row in text.split("/")]


@pytest.mark.parametrize(
    "rows",
    [
        "id,name,amount/1,A,5/Total,,5",
        "name,amount/A,5/B,0/C,0/Total,5",
        "name,amount/A,0/Total,0",
        "name,amount/Total,0",
        "name,amount/A,10.33/B,10.33/C,10.33/Total,31.00",
        "name,city,amount/A,Gent,5/Total (EUR),,5",
        "id,name,amount/1,A,5/2,B,6/3,Total,11",
        "status,tickets,days/open,1,4.5/closed,2,3.0/Total,3,3.5",
        "name,share/A,0.3/B,0.3/C,0.3/Total,1.0",
        "name,balance/A,10.33/B,10.33/C,-10.67/Total,10.00",
        "no,item,unit,amount/1,A,pc,100/2,Subtotal,pc,100/3,VAT,pc,21/4,Total,,121",
    ],
)
def test_the_totals_of_a_quiet_day(files, name, rows):
    content = saved(name, split(rows))
    assert "looks like the totals" in files.refusal(name, content)
    assert files.read(name, content, totals_row="skip").height == rows.count("/") - 1


@pytest.mark.parametrize(
    "rows",
    [
        "id,name,mail,amount/1,Ann,a@x,10/2,Bob,b@x,25/3,Suma Rao,s@x,12",
        "id,name,note/1,Ann,a/2,Bob,b/3,Sum,",
        "name,amount/Shell,5/Total Energies,5",
        "name,id,amount/Ann,1,10/Bob,2,25/Suma Rao,3,12",
        pytest.param("dx,dy/" + "0.5,0.1/-0.5,0.2/" * 20 + "1.5,", id="readings that cancel out"),
        pytest.param("name,change/" + "A,1.2/B,-1.2/" * 20 + "Total Energies,1.7", id="changes that cancel out"),
        "name,debts,amount/Ann,0,5/Sum,0,7",
        "name,city,amount/Total,,7",
        "name,city,amount/Shell,Delft,9/Total,,7",
        "name,city,orders/Acme,Oslo,0/Beta,Rome,0/Total Care Ltd,,0",
    ],
)
def test_a_short_table_keeps_a_last_row_whose_name_starts_like_a_total(files, name, rows):
    for settings in ({}, {"totals_row": "skip"}):
        assert files.read(name, saved(name, split(rows)), **settings).height == rows.count("/")


def test_a_note_of_one_cell_is_a_bad_row_unless_it_stands_below_skipped_totals(files, any_block_size):
    table = "name,amount\nA,5\nB,6\n"
    assert files.read("t.csv", table + "Total,11\n" + "Source: ERP\n" * 5, totals_row="skip").height == 2
    assert files.rejects == []
    for below, count in {"Source: ERP\n": 1, "C\nTotal,11\n": 1, "C\nD,1,2\n": 2, "C\n" * 7: 7}.items():
        assert files.read("t.csv", table + below, totals_row="skip").height == 2
        assert [row for row, _ in files.rejects] == list(range(4, 4 + count))


def test_skipped_totals_raise_no_doubt_about_their_point(files):
    assert files.read("t.csv", "name;n\nA;950\nB;284\nTotal;1.234\n", totals_row="skip").height == 2
    assert "row 3, column 2" in files.refusal("t.csv", "name;n\nA;950\nB;1.284\nTotal;2.234\n", totals_row="skip")


def test_a_skipped_label_does_not_turn_a_column_into_text(files):
    content = saved("t.xlsx", [["id", "n"], *[[row, 2] for row in range(20)], ["Total", 40]])
    assert files.read("t.xlsx", content, totals_row="skip").rows() == [(row, 2) for row in range(20)]


def test_the_end_of_a_long_file(files):
    content = "name,n\n" + "somebody,1\n" * 200_000 + "Total,200000"
    assert "row 200002" in files.refusal("t.csv", content)
    assert files.read("t.csv", content, totals_row="skip").height == 200_000


@pytest.mark.parametrize(
    ("last", "is_totals"),
    [
        (",Total (EUR),200000", True),
        (",,200000", True),
        ("200000,Sum,1", False),
        (",,9", False),
        (",Total SA,9", False),
    ],
)
def test_in_a_long_file_totals_outweigh_the_rows_at_hand(files, last, is_totals):
    content = "id,name,n\n" + "".join(f"{row},somebody,1\n" for row in range(200_000)) + last
    assert files.read("t.csv", content, totals_row="skip").height == 200_001 - is_totals


def test_the_label_counts_in_a_column_that_no_step_uses(tmp_path):
    (path := tmp_path / "t.csv").write_text("name;city;n\nAl;Gent;1\nBo;Gent;2\nTotal;;3\n")
    source = formats.Source(path, path.name, lambda: tmp_path, float, print, unused=lambda names: names[:2])
    batches = formats.read(source, formats.ReadSettings(totals_row="skip"))
    assert [cell for batch in batches for cell in batch["n"]] == ["1", "2"]


@pytest.mark.parametrize("units", [["", "", "$"], ["-", "[text]", "(in 1000)"], ["", "", "mg/dL"]])
def test_units_fail_the_run_until_the_setting_decides(files, name, units):
    content = saved(name, [TABLE[0], units, *TABLE[1:]])
    assert "row 2: this looks like the units" in files.refusal(name, content)
    assert files.read(name, content, units_row="keep").height == 4
    assert files.read(name, saved(name, TABLE)).equals(files.read(name, content, units_row="skip"))
    assert files.origins == [3, 4, 5]


@pytest.mark.parametrize("first", [["", "", "n/a"], ["", "", "(12)"], ["Al", "", "kg"], ["", "m", ""], ["-", "", ""]])
def test_rows_that_only_resemble_units_are_data(files, name, first):
    assert files.read(name, saved(name, [TABLE[0], first, *TABLE[1:]])).height == 4


@pytest.mark.parametrize(
    ("rows", "left"),
    [
        ("name,n/,kg", 0),
        ("name,n/,kg/A,5", 1),
        ("name,n,m/unit,kg,kN per m2/A,5,6/B,NA,7", 2),
        ("name,n/,/,kg/A,5", 1),
        ("name,n/unit,[kg]/A,5", 1),
        ("name,n/Rutland,[c]/Kent,120/Essex,98", 3),
        ("name,n/Ann,($45.00)/Bo,5", 2),
        ("name,sex/Al,m", 1),
        ("name,sex,n/Al,m,/Bo,f,5", 2),
        ("size,n/L,1/42,2", 2),
        ("name,size/Shirt,L/Shoe,42/Boot,43", 3),
        ("name,length/Unit,m/A,5", 1),
        ("time,voltage,current/hh:mm:ss,[V],[A]/10:00:00,5,6", 1),
    ],
)
def test_units_that_are_announced_are_skipped_in_any_table(files, name, rows, left):
    assert files.read(name, saved(name, split(rows)), units_row="skip").height == left
