import json
import signal
import time
from pathlib import Path

import pytest

NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) SELECT {} AS i FROM n"
ENDLESS = NUMBERS.format(10**9, "i")


@pytest.mark.needs("recursion")
def test_a_whole_result_is_written(sqlward, make_database):
    done = sqlward("export", NUMBERS.format(25_000, "i"), "-o", "n.jsonl", "--db", make_database("").url)
    assert [json.loads(line)["i"] for line in Path("n.jsonl").read_text().splitlines()] == list(range(1, 25_001))
    assert (done.returncode, done.stderr) == (0, "Wrote 25,000 rows to n.jsonl.\n")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            ["SELECT note, password_hash FROM customers", "--db", "shop.db"],
            "note,password_hash\n'=1+1,[REDACTED]\n,[REDACTED]\n",
        ),
        (["-- a remark\nSELECT id FROM customers WHERE id = 0", "--db", "shop.db"], "id\n"),
        (["SELECT id, email FROM customers", "--config", "rules.yaml", "--as", "ana"], "id,email\n1,[REDACTED]\n"),
    ],
)
def test_csv_on_stdout(sqlward, arguments, expected):
    assert sqlward("export", *arguments).stdout == expected


@pytest.mark.parametrize(("limit", "is_cut"), [("1", True), ("2", False)])
def test_a_cut_export_says_so(sqlward, limit, is_cut):
    done = sqlward("export", "SELECT id FROM customers", "--db", "shop.db", "--limit", limit)
    assert ("was cut at 1 row" in done.stderr) == is_cut


@pytest.mark.parametrize(
    ("sql", "output", "message"),
    [
        (NUMBERS.format(50_000, "iif(i < 40000, i, json('{' || i))"), "good.csv", "JSON"),
        ("DELETE FROM customers", "good.csv", "DELETE"),
        ("SELECT 1", "absent/good.csv", "Cannot write absent/good.csv"),
        ("SELECT 1", "shop.db", "the database itself"),
    ],
)
def test_a_failed_export_changes_no_file(sqlward, sql, output, message):
    Path("good.csv").write_text("good")
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    done = sqlward("export", sql, "-o", output, "--format", "csv", "--db", "shop.db")
    assert done.returncode == 1
    assert message in done.stderr
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_export_leaves_nothing(sqlward, stop):
    with sqlward.start("export", ENDLESS, "-o", "n.csv", "--db", "shop.db") as process:
        while process.poll() is None and not any(draft.stat().st_size for draft in Path().glob(".n.csv*")):
            time.sleep(0.02)
        process.send_signal(stop)
        assert (process.stderr.read(), process.wait()) == (b"", 130)
    assert not list(Path().glob("*n.csv*"))


def test_a_closed_pipe_ends_it_quietly(sqlward):
    with sqlward.start("export", ENDLESS, "--db", "shop.db") as process:
        assert process.stdout.readline() == b"i\r\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_terminal_shows_progress(sqlward):
    shown = sqlward.on_terminal("export", NUMBERS.format(5_000, "i"), "-o", "n.csv", "--db", "shop.db")
    assert "━" in shown
    assert "Wrote 5,000 rows" in shown
