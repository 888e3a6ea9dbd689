"""Random tables, written in random layouts, come back as the same numbers."""

import io
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import groupby
from zoneinfo import ZoneInfo

import pytest
import xlsxwriter

import kthfit

PROSE = ["Readings of 2024, made on the roof", 'Say "thanks"; see table 3', "", "Version 1.2 of 7"]
MONEY = ["${}", "{} €", "R$ {}", "CHF {}", "{} SEK", "£ {}", "{} zł"]
GROUPS = ["North", "South", "Total Energies", "West End"]
ZONES = ["UTC", "Europe/Paris", "America/New_York", "Australia/Sydney"]
STAMPS = ["%Y-%m-%d %H:%M:%S %Z", "%Y-%m-%dT%H:%M:%S%z", "%d %b %Y %I:%M:%S %p GMT%z"]
DAYS = ["%d.%m.%y", "%d-%b-%y", "%B %d, %Y", "%d/%m/%Y", "%m/%d/%Y"]


def number_style(draw, decimal):
    """A way to write a Decimal of two places."""
    grouping = draw.choice(["", ",."[decimal == ","], " ", "'", "\N{NO-BREAK SPACE}"])
    money = draw.choice(["{}", draw.choice(MONEY)])
    minus = draw.choice(["-{}", "({})", "{}-", "\N{MINUS SIGN}{}"])
    letter = draw.choice("DdE")

    def written(value):
        digits = f"{abs(value):,.2f}".translate({ord(","): grouping, ord("."): decimal})
        return (minus if value < 0 else "{}").format(money.format(digits))

    def fortran(value):
        return f"{float(value):.10E}".replace("E", letter)

    return fortran if decimal == "." and draw.random() < 0.3 else written


def times(draw, count):
    """Moments or durations, and their cells."""
    kind = draw.choice(["stamps", "days", "durations"])
    if kind == "durations":
        seconds = [draw.randrange(300_000) for _ in range(count)]
        values = [timedelta(seconds=each) for each in seconds]
        clock = [f"{each // 3600}:{each // 60 % 60:02}:{each % 60:02}" for each in seconds]
        return values, draw.choice([clock, list(map(str, values))])
    first = datetime(draw.randrange(1975, 2020), 1, 13)
    if kind == "days":
        values = [first + timedelta(draw.randrange(3000) * bool(row)) for row in range(count)]
        form = draw.choice(DAYS)
        return values, [each.strftime(form) for each in values]
    values = [first + timedelta(seconds=draw.randrange(10**8)) for _ in range(count)]
    zone, form = ZoneInfo(draw.choice(ZONES)), draw.choice(STAMPS)
    return values, [each.replace(tzinfo=UTC).astimezone(zone).strftime(form) for each in values]


def table(draw, decimal):
    """The true columns, and rows of cells with any subtotals."""
    keys = [key for key in GROUPS[: draw.randint(2, 4)] for _ in range(draw.randint(3, 6))]
    truth, cells, styles = {}, {}, {}
    if has_groups := draw.random() < 0.7:
        truth["group"] = cells["group"] = keys
    if draw.random() < 0.6:
        truth["when"], cells["when"] = times(draw, len(keys))
    for name in "xyz"[: draw.randint(2, 3)]:
        size, styles[name] = 10 ** draw.randint(3, 9), number_style(draw, decimal)
        truth[name] = [Decimal(draw.randint(-size // 4, size)) / 100 for _ in keys]
        cells[name] = list(map(styles[name], truth[name]))

    def total(label, rows):
        sums = {name: styles[name](sum(truth[name][row] for row in rows)) for name in styles}
        return [({"group": label, "when": ""} | sums)[name] for name in truth]

    label = (
        draw.choice([None, None, None, "{} Total", "Subtotal", "Total", ""]) if has_groups else None
    )
    rows = []
    for key, members in groupby(range(len(keys)), keys.__getitem__):
        members = list(members)
        rows += [[column[row] for column in cells.values()] for row in members]
        rows += [] if label is None else [total(label.format(key), members)]
    if has_groups and draw.random() < 0.3:
        rows.append(total("Grand Total", range(len(keys))))
    return truth | {name: list(map(float, truth[name])) for name in styles}, rows


def as_text(draw, names, rows):
    separator = draw.choice([",", ";", "\t", "|", "blanks", "blanks", "aligned"])
    width = max(len(cell) for row in rows for cell in row) + 4

    def line(cells):
        if separator == "aligned":
            return "".join(cell.rjust(width) for cell in cells)
        if separator != "blanks":
            return separator.join(f'"{cell}"' if separator in cell else cell for cell in cells)
        quoted = (f'"{cell}"' if " " in cell or not cell else cell for cell in cells)
        return "".join(cell + draw.choice([" ", "   ", "\t", " \t"]) for cell in quoted).rstrip()

    mark = draw.choice(["# ", "#", "% ", "// ", "! "])
    top = [mark + each for each in draw.sample(PROSE, draw.randint(0, 4))]
    is_commented = (top or "#" in mark) and draw.random() < 0.5
    body = list(map(line, rows))
    if top and draw.random() < 0.3:
        body.insert(draw.randrange(1, len(body)), f"{mark}checked up to here")
    end = draw.choice([[], [], ["", "Source: a survey"]])
    return draw.choice(["\n", "\r\n"]).join(
        [*top, mark * bool(is_commented) + line(names), *body, *end, ""]
    )


def as_workbook(draw, names, rows):
    content, top = io.BytesIO(), draw.choice([0, 2])
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        if top:
            sheet.merge_range(0, 0, 0, len(names) - 1, PROSE[0])
        for row, cells in enumerate([names, *rows], top):
            sheet.write_row(row, 0, cells)
        for key, members in groupby(range(len(rows)), lambda row: rows[row][0]):
            first, *others = (top + 1 + row for row in members)
            if others and key:
                sheet.merge_range(first, 0, others[-1], 0, key)
    return content.getvalue()


def round_trip(read, seed):
    draw = random.Random(seed)
    truth, rows = table(draw, draw.choice(".,"))
    content = (as_workbook if draw.random() < 0.15 else as_text)(draw, list(truth), rows)
    assert read(content).to_dict("list") == truth, content


@pytest.mark.parametrize("seed", range(25))
def test_an_unambiguous_table_is_read(read, seed):
    round_trip(read, seed)


@pytest.mark.slow
def test_many_more(read):
    for seed in range(25, 200):
        round_trip(read, seed)


@pytest.mark.parametrize("seed", range(8))
def test_an_ambiguous_table_is_read_rightly_or_names_the_option_that_settles_it(read, seed):
    draw = random.Random(seed)
    first_year = draw.randrange(1930, 1990)
    days = [
        datetime(first_year + 2 * row, draw.randint(1, 12), draw.randint(1, 14))
        for row in range(12)
    ]
    amounts = [
        draw.randrange(1, 1000) if row % 2 else draw.randrange(1000, 9000) for row in range(12)
    ]
    order, form = draw.choice([("dmy", "%d/%m/%y"), ("mdy", "%m/%d/%y")])
    decimal, separator = draw.choice(".,"), draw.choice("\t;| ")
    cells = [f"{amount:,}".replace(",", ",."[decimal == ","]) for amount in amounts]
    lines = (f"{day:{form}}{separator}{cell}\n" for day, cell in zip(days, cells, strict=True))
    text = f"day{separator}y\n" + "".join(lines)
    remedies, given = {"dates": order, "first_year": 1930, "decimal": decimal}, {}
    if first_year + 22 < 1950 or (separator, decimal) == (";", "."):
        given = {"first_year": 1930, "decimal": decimal}  # a convention would decide otherwise
    while True:
        try:
            found = read(text, **given)
            break
        except kthfit.InputError as error:
            [option] = [each for each in remedies.keys() - given if f"{each}=" in str(error)]
            given[option] = remedies[option]
    assert found.to_dict("list") == {"day": days, "y": amounts}
