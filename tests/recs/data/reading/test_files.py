import gzip
import io
import zipfile
from datetime import datetime

import openpyxl
import pandas as pd
import pytest

from recs import read_events
from recs.data.reading import delimited, text, workbook
from tests.logs import pairs, refusal, says

HEADER = "user,item,count,time\n"
ROWS = "u1,A,1.5,2025-03-01 09:00:00\nu2,B,2,2025-03-02 09:00:00\nu2,C,1,2025-03-03 09:00:00\n"
CLEAN = HEADER + ROWS
GERMAN = CLEAN.replace(",", ";").replace("1.5", "1,5")


def xlsx(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 200)
    monkeypatch.setattr(delimited, "PIECE_BLOCKS", 3)


@pytest.mark.parametrize(
    "messy",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        GERMAN,
        "sep=;\n" + GERMAN,
        "\ufeffOrders, March 2025;;;\r\n\r\n" + GERMAN.replace("\n", "\r\n\r\n") + ";;;\r\n",
        'Events by user, "March\nUser,all\n\n' + CLEAN,
        "\n\n" + CLEAN.replace("\n", "\n  \n") + "\x1a",
        CLEAN.rstrip(),
        CLEAN.replace(",", " , "),
        HEADER + ROWS.replace("\n", ",\n"),
        HEADER.replace("\n", ",\n") + ROWS,
        "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
        CLEAN.replace("u2,B", "\ufeff" + HEADER + "u2,B"),
    ],
)
def test_a_messy_file_reads_as_the_clean_one(write, messy):
    assert read_events(write(messy)).fingerprint == read_events(write(CLEAN)).fingerprint


def test_a_repeated_header_is_counted(write):
    events = read_events(write("user,item\nu1,A\nuser,item\nu2,item\n"))
    assert pairs(events) == [("u1", "A"), ("u2", "item")]
    assert events.report.left_out == {"a repeated header": 1}


def test_cells_of_several_lines_and_places_survive_block_ends(write, small_blocks):
    rows = "".join(f'u{at},"A,""{at}""",1,"one\n\ntwo,,,\nthree"\n' for at in range(100))
    log = "Title\n\nuser,item,count,note\n" + rows
    assert set(pairs(read_events(write(log)))) == {(f"u{at}", f'A,"{at}"') for at in range(100)}
    assert says(refusal(write(log + "u,A,many,\n" + rows)), "line 404:", "'many'")
    assert says(refusal(write(log + "u,A\n" + rows)), "line 404:", "2 cell(s)")


def test_quotes_in_a_tab_separated_file_may_be_plain_text(write):
    names = ['"Weird Al" Yankovic', '"Heroes', "Plain"]
    log = write("user\tartist\n" + "".join(f"u\t{name}\n" for name in names))
    assert {item for _, item in pairs(read_events(log))} == set(names)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN + "u3,D", ["line 5", "cut off"]),
        (CLEAN[:-4], ["line 4", "cut off"]),
        (CLEAN + "u3,D,x,1,2025-03-04\n", ["line 5", "5 cell(s)"]),
        ('user,item,note\nu1,A,"open\nu2,B,x\n', ["line 2", "quote"]),
        ('user,item,note\nu1,A,"open\nu2,B,"x\nu3,C,y\n', ["line 2", "quote"]),
        ('user,item\nu1,"A\nu2,B"\n', ["line 2", "stray quote"]),
        (CLEAN + "u3," + "x" * text.MAX_ROW + ",1,\n", ["line 5", "limit of 1,000,000"]),
        (CLEAN.replace("B", "É").encode("cp1252"), ["line 3", "--encoding"]),
        (CLEAN.encode("utf-16"), ["line 1", "--encoding"]),
        (CLEAN.encode("utf-16-le"), ["line 1", "--encoding"]),
        ("user,item" + ",x" * 20_000 + "\n", ["16,384 columns"]),
        ("", ["empty"]),
        (HEADER, ["empty"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_a_broken_file_is_refused_with_its_place(write, content, words):
    assert says(refusal(write(content)), "log.csv", *words)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_can_be_named(write, encoding):
    log = write("user,item\r\nu,Café\r\n".encode(encoding))
    assert pairs(read_events(log, encoding=encoding)) == [("u", "Café")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.csv.gz", gzip.compress(CLEAN.encode())),
        ("log.parquet", pd.DataFrame({"user": ["u"], "item": ["A"]}).to_parquet()),
        ("log.xlsx", xlsx(log=[["user", "item"], ["u", "A"]])),
        ("log.jsonl", b'{"user": "u", "item": "A"}\n{"user": "u", "item": "a long id"}\n'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_cut_off_file_of_any_format_is_refused(write, name, content):
    assert len(read_events(write(content, name))) > 0
    assert says(refusal(write(content[:-10], name)), name, "cut off")


def test_a_packed_row_without_end_is_refused_before_it_is_unpacked(write):
    endless = gzip.compress(b"x" * 10**7, 1) * 1_000
    assert says(refusal(write(endless[:-5], "log.csv.gz")), "line 1", "limit")


def test_json_fields_may_be_nested_late_or_of_mixed_types(write):
    lines = ['{"user": {"id": 7}, "properties": {"sku": 12345678901234567890}}'] * 150
    lines += ["", '{"user": {"id": "7"}, "properties": {"sku": "007"}, "rating": -1}']
    events = read_events(write("\n".join(lines), "log.jsonl"))
    assert set(pairs(events)) == {("7", "12345678901234567890")}
    assert events.report.left_out == {"a rating of 0 or below": 1}
    assert says(refusal(write("\n".join(lines).replace("-1", '"x"'), "log.jsonl")), "line 152")


def test_a_workbook_with_notes_and_a_title(write):
    rows = [[], [None, "March"], [None, "Customer", "SKU", "Date", "Hits"]]
    rows += [[None, 17850, "007", datetime(2025, 3, 1, 9), 2]]
    events = read_events(write(xlsx(notes=[["Read me"]], log=rows), "log.xlsx"))
    assert (pairs(events), events.period[0]) == ([("17850", "007")], "2025-03-01T09:00:00Z")
    rows += [[], [None, 1, "A", datetime(2025, 3, 1), "#DIV/0!"]]
    assert says(refusal(write(xlsx(log=rows), "log.xlsx")), "sheet 'log', row 6", "#DIV/0!")


def test_a_workbook_with_two_logs_asks_for_the_sheet(write):
    sheets = {name: [["user", "item"], ["u", name]] for name in ("March", "April")}
    book = write(xlsx(**sheets), "log.xlsx")
    assert says(refusal(book), "'March', 'April'", "--table")
    assert says(refusal(book, table="May"), "no sheet 'May'")
    assert pairs(read_events(book, table="April")) == [("u", "April")]


def test_a_workbook_that_would_fill_the_memory_is_refused(write, monkeypatch):
    far = openpyxl.Workbook()
    far.active["A1"] = far.active["XFD1048576"] = "x"
    far.save(path := write(b"", "far.xlsx"))
    assert says(refusal(path), "25,000,000 cells")

    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        strings = "<si/><si><t>" + "x" * 30_000 + "</t></si>"
        archive.writestr("xl/sharedStrings.xml", f"<sst>{strings}</sst>")
        archive.writestr("xl/worksheets/sheet1.xml", '<c t="s"><v>1</v></c>' * 20_000)
    assert says(refusal(path), "500,000,000 bytes")

    monkeypatch.setattr(workbook, "MAX_UNPACKED", 1_000)
    assert says(refusal(write(xlsx(log=[["user", "item"]]), "log.xlsx")), "1,000 bytes", "CSV")


def test_a_folder_or_glob_of_daily_files(write):
    write("user,item\nu,A\n", "days/[1].csv")
    write(gzip.compress(b"Item;note;USER\nB;x;u\n"), "days/2.csv.gz")
    write("", "days/3.csv")
    write("not data", "days/_SUCCESS")
    folder = write("not data", "days/README.md").parent
    events = read_events(folder)
    assert (pairs(events), events.report.files) == ([("u", "A"), ("u", "B")], 2)
    assert says(" ".join(events.report.notes), "README.md", "3.csv is empty")
    assert read_events(f"{folder}/*.csv*").fingerprint == events.fingerprint
    assert len(read_events(folder / "[1].csv")) == 1


def test_files_that_do_not_belong_together_are_refused(write):
    folder = write("user,item,count\nu,A,2\n", "days/1.csv").parent
    write("user,item\nu,B\n", "days/2.csv")
    assert says(refusal(folder), "1.csv has 'count'", "2.csv has no column")
    write(gzip.compress(b"user,item\nu,B\n"), "days/2.csv.gz")
    assert says(refusal(folder), "twice")


def test_a_column_that_became_folder_names_is_put_back(write, tmp_path):
    for kind in ("view", "refund"):
        write(f"user,item,ts\nu,{kind},1740819600\n", f"lake/dt=2025-03-01/event={kind}/0.csv")
    assert pairs(read_events(tmp_path / "lake")) == [("u", "view")]


def test_sources_that_cannot_be_read(write, tmp_path):
    assert says(refusal(tmp_path / "absent.csv"), "no file", "absent.csv")
    assert says(refusal(tmp_path), "holds no CSV")
    assert says(refusal(write("x", "log.xls")), ".xls", "save it as")
    assert says(refusal([("u", "A")]), "list", "DataFrame")


def test_online_retail(real_data):
    folder = real_data / "online-retail"
    events = read_events(folder / "raw.csv.gz")
    assert (len(events), events.period[0]) == (397_924, "2010-12-01T08:26:00Z")
    assert events.report.left_out == {"no user": 135_080, "a quantity of 0 or below": 8_905}
    whole = set(events.to_frame().itertuples(index=False))
    for name in ("sample.xlsx", "sample-float-ids.csv"):
        sample = read_events(folder / name)
        assert len(sample) > 1_400
        assert set(sample.to_frame().itertuples(index=False)) <= whole
