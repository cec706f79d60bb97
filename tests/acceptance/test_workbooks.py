"""What only a spreadsheet can hold."""

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow
from odf.text import P


def test_error_names_sheet_and_row(shell):
    book = openpyxl.Workbook()
    book.active.append(["cover page"])
    sheet = book.create_sheet("Sales")
    for row in ["Sales\nof May"], [], ["item", "y"], ["a", 1.125], ["b", "#DIV/0!"]:
        sheet.append(row)
    book.save("a.xlsx")
    assert "set sheet to one of: Sales" in shell.error("train: a.xlsx\ntarget: y")
    assert 'sheet "Sales", line 5: column "y" has the spreadsheet error #DIV/0!' in shell.error(
        "train: a.xlsx\ntarget: y\nsheet: sales"
    )
    report = shell.report("train: a.xlsx\ntarget: y\nsheet: Sales\nna_values: ['#DIV/0!']\ncsv: {decimal: ','}")
    assert report["baselines"]["rmse"]["prediction"] == 1.125


@pytest.mark.parametrize("space", ["continuous", "nominal"])
@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A", "Err:502"])
@pytest.mark.parametrize("stored", [{"valuetype": "float", "value": 0}, {"valuetype": "string", "stringvalue": ""}])
def test_ods_error_cell_is_rejected(shell, space, error, stored):
    book, table = OpenDocumentSpreadsheet(), Table(name="One")
    text = {"valuetype": "string"}
    for shown, attributes in ("y", text), ("1", text), (error, stored | {"formula": "of:=1/0"}):
        row, cell = TableRow(), TableCell(**attributes)
        cell.addElement(P(text=shown))
        row.addElement(cell)
        table.addElement(row)
    book.spreadsheet.addElement(table)
    book.save("a.ods")
    message = shell.error(f"train: a.ods\ntarget_space: {space}")
    assert "line 3" in message and f"spreadsheet error {error}" in message


@pytest.mark.parametrize("name", ["a.xlsx", "a.ods"])
def test_merged_cell_fills_its_rows(shell, name):
    frame = pd.DataFrame({"y": list("aaab"), "k": range(4), "x": 1}).set_index(["y", "k"])
    frame.to_excel(name, merge_cells=True, startrow=2, startcol=2)
    report = shell.report(f"train: {name}\ntarget: y\nloss: nll")
    assert report["baselines"]["nll"]["prediction"] == {"a": 0.75, "b": 0.25}


@pytest.mark.parametrize("header", [["y"], ["y", "x"]])
def test_hidden_sheets_and_side_remarks_are_ignored(shell, header):
    book = openpyxl.Workbook()
    book.active.append(["y"])
    book.active.append(["stale"])
    sheet = book.create_sheet("Shown")
    for row in header, ["a"], ["a", None, None, "check this"], ["a"], ["b"]:
        sheet.append(row)
    book.active.sheet_state = "hidden"
    book.active = 1
    book.save("a.xlsx")
    report = shell.report("train: a.xlsx\ntarget: y\nloss: nll")
    assert report["baselines"]["nll"]["prediction"] == {"a": 0.75, "b": 0.25}


@pytest.mark.parametrize("value", [0, ""], ids=["placeholder", "no value"])
def test_uncalculated_formula_is_rejected_only_in_used_column(shell, value):
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "y", "z"])
        for row in 1, 2:
            sheet.write(row, 0, row + 0.5)
            sheet.write_formula(row, 1, f"=A{row + 1}*2", value=value)
            sheet.write_formula(row, 2, f"=A{row + 1}-1.5", value=row - 1)
    assert 'line 2: column "y" has a formula that was never calculated' in shell.error("train: a.xlsx\ntarget: y")
    report = shell.report("train: a.xlsx\ntarget: z\ntarget_space: continuous")
    assert report["baselines"]["rmse"]["prediction"] == 0.5


def test_hidden_rows_are_counted_and_subtotal_row_is_summary(shell):
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(1, 0, ["x", "a", "b", None, "c"])
        sheet.write_column(1, 1, ["y", 1.5, 2.5, None, 8])
        sheet.set_row(3, options={"hidden": True})
        sheet.write_formula(6, 1, "=SUBTOTAL(109,B3:B6)", value=9.5)
    assert "line 7: this is a summary row" in shell.error("train: a.xlsx\ntarget: y")
    report = shell.report("train: a.xlsx\ntarget: y\nsummary_rows: drop")
    assert report["baselines"]["rmse"]["prediction"] == 4
    assert "The data includes 1 hidden row of a.xlsx." in report["notes"]


def test_line_breaks_separate_items_and_keep_row_numbers(shell):
    pd.DataFrame({"the\ntags": ["New York\nRome", "New York"], "n": [1.5, "x"]}).to_excel("a.xlsx", index=False)
    report = shell.report("train: a.xlsx\ntarget: the tags\ntarget_space: set\nloss: nll")
    assert report["baselines"]["nll"]["prediction"] == {"New York": 1, "Rome": 0.5}
    assert "line 3" in shell.error("train: a.xlsx\ntarget: n\ntarget_space: continuous")


def test_distant_cell_is_read_with_its_row_number(shell):
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(2, 0, ["x", 1.5, 2.5])
        sheet.write(2, 2, "y")
        sheet.merge_range(3, 2, 4, 2, "a")
        sheet.write(1_000_000, 0, "end")
        sheet.write("XFD1048576", "remark")
    report = shell.report("train: a.xlsx\ntarget: y\ntarget_space: nominal")
    assert report["rows"]["train"] == 2
    assert "line 1000001" in shell.error("train: a.xlsx\ntarget: x\ntarget_space: continuous")


def test_distant_ods_cell_is_read(shell):
    book, table = OpenDocumentSpreadsheet(), Table(name="One")
    for text in "y", "1.5", "2.5", None, "remark":
        row = TableRow() if text else TableRow(numberrowsrepeated=1_000_000)
        if text in (None, "remark"):
            row.addElement(TableCell(numbercolumnsrepeated=16_000))
        if text:
            row.addElement(cell := TableCell(valuetype="string"))
            cell.addElement(P(text=text))
        table.addElement(row)
    book.spreadsheet.addElement(table)
    book.save("a.ods")
    assert shell.report("train: a.ods\ntarget: y")["baselines"]["rmse"]["prediction"] == 2
