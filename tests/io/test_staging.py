import errno
import os

import pytest

from t1reg_classic import InputError
from t1reg_classic.io.formats.tables import read_table
from t1reg_classic.io.results.staging import (
    LEDGER,
    check_replaceable,
    discard,
    locked,
    output,
    staged,
    staged_files,
)
from t1reg_classic.io.sources import record_sources
from t1reg_classic.series import Source


def names(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != LEDGER)


def test_work_is_hidden_until_it_is_whole(tmp_path):
    with locked(tmp_path / "r"), staged(tmp_path / "r") as work:
        work.mkdir()
        (work / "a").write_text("new")
        assert all(name.startswith(".") for name in names(tmp_path))
    assert names(tmp_path) == ["r"]
    assert (tmp_path / "r" / "a").read_text() == "new"


def test_a_failed_write_keeps_the_old_output_and_names_it(tmp_path):
    (tmp_path / "r").write_text("old")
    with pytest.raises(OSError) as caught, locked(tmp_path / "r"), staged(tmp_path / "r") as work:
        work.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert caught.value.filename == str(tmp_path / "r")
    assert names(tmp_path) == ["r"]
    assert (tmp_path / "r").read_text() == "old"


def test_replacing_a_link_leaves_its_target(tmp_path):
    (tmp_path / "precious").mkdir()
    (tmp_path / "precious" / "scan").write_text("data")
    (tmp_path / "r").symlink_to(tmp_path / "precious")
    with locked(tmp_path / "r"), staged(tmp_path / "r") as work:
        work.mkdir()
    assert not (tmp_path / "r").is_symlink()
    assert (tmp_path / "precious" / "scan").read_text() == "data"


@pytest.mark.skipif(os.name != "posix", reason="links need privileges on Windows")
def test_inputs_are_never_replaceable_even_through_a_link(tmp_path):
    (tmp_path / "r").mkdir()
    (tmp_path / "r" / "scan").write_text("data")
    (tmp_path / "link").symlink_to(tmp_path / "r")
    with pytest.raises(InputError, match="would replace the input"):
        check_replaceable(tmp_path / "r", True, [tmp_path / "link" / "scan"])


def test_a_set_of_files_replaces_only_itself_and_only_when_told(tmp_path):
    def write(files, overwrite=False):
        with staged_files(tmp_path, ["a", "b"], overwrite) as work:
            for name, text in files.items():
                (work / name).write_text(text)

    (tmp_path / "other").write_text("kept")
    write({"a": "1", "b": "1"})
    write({"a": "1", "b": "1"})
    with pytest.raises(InputError, match="overwrite=True"):
        write({"a": "1", "b": "2"})
    assert (tmp_path / "b").read_text() == "1"
    write({"a": "2"}, overwrite=True)
    assert names(tmp_path) == ["a", "other"]


def write(path, text):
    with output(path, overwrite=True) as file:
        file.write_text(text)


def test_only_our_own_unedited_file_is_replaced(tmp_path):
    table = tmp_path / "t.csv"
    table.write_text("user")
    for text in ("ours", "next"):
        write(table, text)
    table.write_text("edit")
    write(table, "last")
    kept = {name: (tmp_path / name).read_text() for name in names(tmp_path)}
    assert kept == {"t.csv": "last", "t.kept-1.csv": "user", "t.kept-2.csv": "edit"}


def test_a_folder_is_replaced_and_discarded_around_the_users_files(tmp_path):
    def write_folder(*files):
        with output(tmp_path / "r", overwrite=True) as work:
            for name in files:
                (work / name).parent.mkdir(parents=True, exist_ok=True)
                (work / name).write_text(name)

    write_folder("a", "gone/b", "sub/c")
    (tmp_path / "r" / "sub" / "mine").write_text("mine")
    write_folder("a", "sub/d")
    assert (names(tmp_path / "r"), names(tmp_path / "r" / "sub")) == (["a", "sub"], ["d", "mine"])
    discard(tmp_path / "r")
    assert [path.name for path in sorted(tmp_path.rglob("*"))] == ["r", "sub", "mine"]


@pytest.mark.parametrize("is_swapped", [False, True])
def test_a_kill_while_folders_are_swapped_loses_nothing(tmp_path, is_swapped):
    (old := tmp_path / ".r.partial" / "old").mkdir(parents=True)
    (old / "mine").write_text("mine")
    if is_swapped:
        (tmp_path / "r").mkdir()
    with locked(tmp_path / "r"):
        assert (tmp_path / "r" / "mine").read_text() == "mine"
    assert names(tmp_path) == ["r"]


def test_the_key_keeps_other_rows_and_the_users_own_columns(tmp_path):
    (tmp_path / "sources.csv").write_text("result;source;files;note\na;/old;1;mine\nb;/b;1;\n")
    record_sources(tmp_path, {"a": Source((tmp_path / "x, y",)), "c": Source((tmp_path / "c",))})
    rows = read_table(tmp_path / "sources.csv", ["result"])
    assert [(row["result"], row["source"], row["note"]) for row in rows] == [
        ("a", str(tmp_path / "x, y"), "mine"),
        ("b", "/b", ""),
        ("c", str(tmp_path / "c"), ""),
    ]


def test_someone_elses_sources_csv_is_left_alone(tmp_path):
    (tmp_path / "sources.csv").write_text("author,title\nx,y\n")
    with pytest.raises(InputError, match="choose another `out=`"):
        record_sources(tmp_path, {"a": Source((tmp_path / "x",))})
    assert (tmp_path / "sources.csv").read_text() == "author,title\nx,y\n"
