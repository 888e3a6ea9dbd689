import datetime
import io
import zipfile

import pytest
import xlsxwriter

import kthfit


def xlsx(rows, merges):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        for top, left, bottom, right in merges:
            sheet.merge_range(top + 2, left + 1, bottom + 2, right + 1, "")
        for row, cells in enumerate(rows):
            sheet.write_row(row + 2, 1, cells)
    return content.getvalue()


def ods(rows, merges):
    spans = {
        (top, left): (bottom - top + 1, right - left + 1) for top, left, bottom, right in merges
    }

    def cell(row, column, value):
        kind = "string" if isinstance(value, str) else "float"
        typed = f'office:value-type="{kind}" office:{"string-" * (kind == "string")}value="{value}"'
        height, width = spans.get((row, column), (1, 1))
        span = f'table:number-rows-spanned="{height}" table:number-columns-spanned="{width}"'
        return f"<table:table-cell {span} {typed if value != '' else ''}/>"

    body = '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
    for row, cells in enumerate(rows):
        body += '<table:table-row><table:table-cell table:number-columns-repeated="2"/>'
        body += "".join(cell(row, *each) for each in enumerate(cells)) + "</table:table-row>"
    prefix = "urn:oasis:names:tc:opendocument:xmlns"
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content xmlns:office="{prefix}:office:1.0" '
            f'xmlns:table="{prefix}:table:1.0"><office:body><office:spreadsheet>'
            f'<table:table table:name="data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return content.getvalue()


@pytest.mark.parametrize("save", [xlsx, ods])
def test_merged_cells_in_the_title_the_names_and_the_body(read, save):
    rows = [
        ["A title", "", "", "", ""],
        ["team", 2023, "", 2024, ""],
        ["", "min", "max", "min", "max"],
        ["A", 1, 2, 3, 4],
        ["", "", 5, 6, ""],
        ["B", 7, 8, 9, 1],
        ["", "", "", "", ""],
        ["C", 2, 4, 1, 3],
    ]
    merges = [(0, 0, 0, 4), (1, 0, 2, 0), (1, 1, 1, 2), (1, 3, 1, 4), (3, 0, 4, 0), (3, 1, 4, 1)]
    merges += [(4, 3, 4, 4), *((5, column, 6, column) for column in range(5))]
    assert read(save(rows, merges)).to_dict("list") == {
        "team": ["A", "A", "B", "C"],
        "2023 min": [1, 1, 7, 2],
        "2023 max": [2, 5, 8, 4],
        "2024 min": [3, 6, 9, 1],
        "2024 max": [4, 6, 1, 3],
    }


def test_durations_and_merged_cells(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "runs.xlsx") as book:
        sheet, hours = book.add_worksheet(), book.add_format({"num_format": "[h]:mm"})
        sheet.write_row(0, 0, ["team", "took", "y"])
        for i in range(12):
            sheet.write(i + 1, 1, datetime.timedelta(hours=5 * i + 1), hours)
            sheet.write(i + 1, 2, 3 * i + 10 * (i // 4) ** 2)
        for j, team in enumerate("ABC"):
            sheet.merge_range(1 + 4 * j, 0, 4 + 4 * j, 0, team)
    fit = kthfit.fit(data=kthfit.read(tmp_path / "runs.xlsx"), method="ols")
    assert (fit.n, fit.p) == (12, 4)
    assert fit.objective == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("form", ["h:mm", "mm:ss", "[h]:mm:ss"])
def test_a_duration_is_the_same_in_any_format(read, form):
    content, hours = io.BytesIO(), [0.5, 13, 25, 49.25]
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["took", "y"])
        sheet.write_column(
            1, 0, [each / 24 for each in hours], book.add_format({"num_format": form})
        )
        sheet.write_column(1, 1, hours)
    assert (read(content.getvalue())["took"].dt.total_seconds() / 3600).tolist() == hours


def test_true_numbers_are_never_in_doubt(read):
    content = xlsx([["note", "x"], ["1,234", 1.234], ["a", 950], ["b", 2], ["c", 3]], [])
    assert read(content)["x"].tolist() == [1.234, 950, 2, 3]
