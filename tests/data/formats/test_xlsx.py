import io
import zipfile
from datetime import UTC, date, datetime, time
from decimal import Decimal

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from towpath.data.formats.xlsx import writer
from towpath.data.values import NUMBER
from towpath.errors import StepError


def workbook(top=0, left=0, **sheets) -> bytes:
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows, top):
                for column, cell in enumerate(cells, left):
                    if cell == "#N/A":
                        sheet.write_formula(row, column, "=NA()", value=cell)
                    else:
                        sheet.write(row, column, cell)
    return file.getvalue()


def test_text_stays_text(files):
    texts = ["=1+1", "{=A1}", "007", "http://example.com", "<r><t>x</t></r>", " a\r\nb ", "_x0041_", "\x01", "TRUE"]
    content = files.write("t.xlsx", pl.DataFrame({"=a": texts}))
    assert files.read("t.xlsx", content).to_dict(as_series=False) == {"=a": texts}
    sheet = zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")
    assert not any(tag in sheet for tag in (b"<f>", b"<f ", b"<hyperlink", b"<v>"))


def test_types_are_kept(files):
    table = pl.DataFrame(
        {
            "whole": [123456789012345, None],
            "number": pl.Series([Decimal("1.1"), Decimal("0.00001")], dtype=NUMBER),
            "float": [0.1 + 0.2, 1e300],
            "flag": [True, None],
            "day": [date(2024, 2, 29), None],
            "moment": [datetime(2024, 1, 1), datetime(2024, 1, 1, 12, 30, 1, 5000)],
            "time": [time(12, 30), None],
        }
    )
    assert_frame_equal(files.read("t.xlsx", files.write("t.xlsx", table)), table)
    assert files.read("t.xlsx", files.write("t.xlsx", table.clear())).columns == table.columns


def test_what_excel_would_change_is_written_as_text(files):
    row = {"i": 1234567890123456, "d": date(1850, 1, 2), "z": datetime(2024, 1, 1, tzinfo=UTC), "f": float("nan")}
    back = files.read("t.xlsx", files.write("t.xlsx", pl.DataFrame([row])))
    assert back.rows() == [("1234567890123456", "1850-01-02", "2024-01-01T00:00:00Z", "NaN")]


def test_excel_limits(files, monkeypatch):
    with pytest.raises(StepError, match=r"row 2, column 1.*32,767"):
        files.write("t.xlsx", pl.DataFrame({"a": ["😀" * 20_000]}))
    with pytest.raises(StepError, match="`sheet`"):
        files.write("t.xlsx", pl.DataFrame({"a": [1]}), sheet="a/b")
    monkeypatch.setattr(writer, "MAX_ROWS", 2)
    with pytest.raises(StepError, match="at most 2 rows"):
        files.write("t.xlsx", pl.DataFrame({"a": [1, 2]}))


def test_mixed_columns_error_cells_and_margins(files):
    content = workbook(2, 1, data=[[" a ", 2024], [1, "#N/A"], [], ["007", 2.5], [date(2024, 1, 2), True]])
    table = files.read("t.xlsx", content)
    assert table.to_dict(as_series=False) == {"a": ["1", "007", "2024-01-02"], "2024": ["#N/A", "2.5", "true"]}
    assert files.origins == [4, 6, 7]


def with_formula(cell: bytes) -> bytes:
    """A workbook whose second sheet has this cell at A1."""
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(workbook(one=[["a"], [1]], two=[[7], ["a"], [2]]))) as old,
        zipfile.ZipFile(file, "w") as new,
    ):
        for member in old.namelist():
            new.writestr(member, old.read(member).replace(b'<c r="A1"><v>7</v></c>', cell))
    return file.getvalue()


@pytest.mark.parametrize(
    "inside", [b"<f>SECRET</f>", b"<f>SECRET</f><v></v>", b"<f>SECRET</f><v />", b'<f t="shared" si="0"/>']
)
def test_a_formula_without_a_result_is_refused(files, inside):
    content = with_formula(b'<c r="A1">' + inside + b"</c>")
    assert "cell A1: a formula was saved without its result" in files.refusal("t.xlsx", content, sheet="two")
    assert files.read("t.xlsx", content, sheet="two", skip_rows=1).rows() == [(2,)]
    assert files.read("t.xlsx", content, sheet="one").rows() == [(1,)]


def test_empty_text_is_a_result(files):
    content = with_formula(b'<c r="A1" t="str"><f>""</f><v></v></c>')
    assert files.read("t.xlsx", content, sheet="two").rows() == [(2,)]


def test_sheets(files):
    assert files.read("t.xlsx", workbook(blank=[], data=[["a"], [1]])).rows() == [(1,)]
    content = workbook(one=[["a"], [1]], two=[["a"], [2]])
    assert "`sheet`" in files.refusal("t.xlsx", content)
    assert "Did you mean 'two'" in files.refusal("t.xlsx", content, sheet="twoo")
    assert files.read("t.xlsx", content, sheet="Two").rows() == [(2,)]


def test_title_rows(files):
    content = workbook(data=[["SECRET"], [], [None, "a", "b"], [None, 1, 2]])
    assert "`skip_rows`" in files.refusal("t.xlsx", content)
    assert files.read("t.xlsx", content, skip_rows=2).to_dicts() == [{"a": 1, "b": 2}]


def test_a_late_cell_beside_the_table_is_not_dropped(files):
    assert files.read("t.xlsx", workbook(data=[["a"], *[[1]] * 300, [2, "SECRET"]])).height == 300
    assert files.rejects == [(302, "2\tSECRET")]


def test_refusals(files):
    assert "not an xlsx" in files.refusal("t.xlsx", "SECRET,b\n")
    assert "empty" in files.refusal("t.xlsx", workbook(blank=[]))
    assert "spans more" in files.refusal("t.xlsx", workbook(data=[["a"], *[[]] * 5000, [*[None] * 16_000, 1]]))
    bomb = io.BytesIO()
    with zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(65 << 20))
    assert "unpacks" in files.refusal("t.xlsx", bomb.getvalue())


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(rows=st.lists(st.tuples(st.text(min_size=1), st.integers(-(10**14), 10**14)), min_size=1, max_size=8))
def test_round_trip(files, rows):
    table = pl.DataFrame(rows, ["text", "whole"], orient="row")
    assert files.read("t.xlsx", files.write("t.xlsx", table)).rows() == rows


def test_a_decimal_comma_applies_to_text_cells_only(files):
    content = workbook(data=[["a"], ["1.234,5"], [1.234], ["12.000"]])
    assert files.read("t.xlsx", content, decimal=",")["a"].to_list() == ["1234.5", "1.234", "12000"]


def test_a_point_in_a_text_cell_that_may_separate_thousands_asks_for_decimal(files):
    rows = [["price", "n"], ["1,5", 1.234], ["2,5", "950"]]
    assert files.read("t.xlsx", workbook(data=rows))["n"].to_list() == ["1.234", "950"]
    content = workbook(data=[*rows, ["3,5", "12.000"]])
    assert "row 4, column 2: the point" in files.refusal("t.xlsx", content)
    assert [files.read("t.xlsx", content, decimal=mark)["n"][-1] for mark in ",."] == ["12000", "12.000"]


def test_without_decimal_commas_only_round_thousands_raise_that_doubt(files):
    assert files.read("t.xlsx", workbook(data=[["n"], ["2"], ["1.234"]]))["n"].to_list() == ["2", "1.234"]
    assert "row 3, column 1: the point" in files.refusal("t.xlsx", workbook(data=[["n"], ["950"], ["12.000"]]))
