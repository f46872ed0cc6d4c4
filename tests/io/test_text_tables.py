import numpy as np
import openpyxl
import pytest

from t1reg_classic import InputError
from t1reg_classic.io import read_times
from t1reg_classic.io.formats.tables import read_table, write_csv

TIMES = [97.5, 180, 1100, 2180]


@pytest.mark.parametrize(
    "text",
    [
        "97.5,180,1100,2180",
        "97.5, 180, 1100, 2180,",
        "[97.5, 180, 1100, 2180]",
        "97,5;180;1100;2180",
        "97,5 180 1100 2180",
        "97.5\t180\t1100\t2180",
        "97.5 ms, 180ms, 1100 ms, 2.18e3 ms",
        "\ufeff97.5\r\n180\r\n\r\n1100\r\n2180\r\n",
        "Study 12, native\n\nTI (ms)\n97,5\n180\n1100\n2180",
        "# from the protocol\n97.5 180 1100  # first train\n2180",
        "TI,97.5,180,1100,2180",
        "frame,1,2,3,4\nTI,97.5,180,1100,2180",
        "TI1,TI2,TI3,TI4\n97.5,180,1100,2180",
        '"frame","TI"\n"1","97.5"\n"2","180"\n"3","1100"\n"4","2180"',
        "Inversion times\nTI,note\n97.5,ok\n180,ok\n1100,ok\n2180,ok",
        "1,97.5\n2,180\n3,1100\n4,2180",
        "frame,TI\n-,ms\n1,97.5\n2,180\n3,1100\n4,2180",
        "frame;TI_ms;note\n0;97,5;first\n1;180;\n2;1100;\n3;2180;last",
        '"97.5",,\n"180",,\n"1,100.0",,\n"2\xa0180",,\n,,',
    ],
)
def test_times_file(tmp_path, text):
    (tmp_path / "times.csv").write_bytes(text.encode())
    assert read_times(str(tmp_path / "times.csv")).tolist() == TIMES


def test_times_list_and_rows_per_slice(tmp_path):
    assert read_times("97.5,180,1100,inf").tolist() == [*TIMES[:3], np.inf]
    (tmp_path / "t").write_text("97.5,180,1100,2180\n97.5,180,1000,2000\n")
    assert read_times(tmp_path / "t").tolist() == [TIMES, [97.5, 180, 1000, 2000]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0.100\n1.100\n2.100", "seconds"),
        ("100\n180\n1,100\n2,180", "line 3.*thousands"),
        ("100;180;1.100;2.180", "thousands"),
        ("100\n18O\n1100", "line 2"),
        ("frame,TI\n2,180\n1,100\n3,1100", "not in order"),
        ("frame,TI\n1,n/a\n2,100\n3,1100", "line 2"),
        ("frame,TI\n1,100\n2,180\n3,1100\nend", "line 5"),
        ("frame,TI\n1,\n2,\n3,", "only number the frames"),
        ("", "no times"),
    ],
)
def test_unclear_times_are_refused(tmp_path, text, cause):
    (tmp_path / "t.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_times(tmp_path / "t.txt")


@pytest.mark.parametrize(
    "text",
    [
        "rv_i,mask\n1.5,a b.nii\n",
        "id,rv_i,mask\nx,1.5,a b.nii\nTotal,1.5,\n",
        "\ufeffMy points\r\n\r\n RV I ;Mask;\r\n;;\r\n1,5; a b.nii;\r\n",
        'mask\trv-i\n"a b.nii"\t1.5',
    ],
)
def test_table(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    (row,) = read_table(tmp_path / "t.csv", ["rv_i", "mask"])
    assert (row.number("rv_i"), row.file("mask"), row["absent"]) == (1.5, tmp_path / "a b.nii", "")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a,c\n1,2", "columns a, b"),
        (b"a,b\n1,5,2", "line 2: more cells"),
        (b"a,b,B\n1,2,3", "twice"),
        (b"a,b\n", "no rows"),
        (b"\xd0\xcf\x11\xe0\0\0", "not a text file"),
        (b"PK\3\4 cut short", "workbook"),
    ],
)
def test_bad_table(tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / "t.csv", ["a", "b"])


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "t.csv", "abcd", [{"a": "=1+1", "b": -2.5, "c": np.float32("nan")}])
    assert (tmp_path / "t.csv").read_text() == "a,b,c,d\n'=1+1,-2.5,,\n"


def save_as(path, rows, form):
    if form == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        separator = "\t" if form == "utf-16" else ";"
        path.write_bytes("\r\n".join(separator.join(map(str, row)) for row in rows).encode(form))
    return path


@pytest.mark.parametrize("form", ["xlsx", "cp1252", "utf-16", "utf-8-sig"])
def test_each_of_excels_saves(tmp_path, form):
    rows = [["Cohort"], [], ["Study", "Hct"], ["M\xfcller", 0.42], ["# a note"], ["#17", 0.4]]
    first, second = read_table(save_as(tmp_path / "t", rows, form), ["study", "hct"])
    assert (first["study"], first.number("hct"), first.line) == ("M\xfcller", 0.42, 4)
    assert (second["study"], second.number("hct")) == ("#17", 0.4)
    times = save_as(tmp_path / "times", [["TI"], *([time] for time in TIMES)], form)
    assert read_times(times).tolist() == TIMES
