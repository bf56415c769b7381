import csv
import io
import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sqlward.catalog.model import Kind
from sqlward.errors import QUERY_FAILED, Refusal
from sqlward.results.budget import CUT_MARK
from sqlward.results.export import CsvWriter, JsonLinesWriter
from sqlward.results.model import Note, ResultColumn, Rows, Window
from sqlward.results.reply import Reply
from sqlward.results.values import unique_names

seeded = settings(derandomize=True, max_examples=200, deadline=None)
both_forms = pytest.mark.parametrize("as_json", [False, True], ids=["text", "json"])


def columns(*names, kind="text", element=None):
    return [ResultColumn(name, kind, Kind(kind), element and Kind(element)) for name in names]


def reply(names, rows, as_json=False, characters=8_000, offset=0, **more):
    return Reply(Rows(names, rows, window=Window(100, characters, offset), **more), as_json, pages=True)


def read_text(text):
    def cell(field):
        return None if field == "NULL" else json.loads(field) if field.startswith('"') else field

    return [[cell(field) for field in line.split("\t")] for line in text.splitlines() if not line.startswith("--")]


@pytest.mark.parametrize("count", [1, 10], ids=["by cell", "by column"])
@pytest.mark.parametrize(
    ("kind", "cell", "text", "value"),
    [
        ("integer", "9007199254740992", "9007199254740992", 9007199254740992),
        ("integer", "-9007199254740993", "-9007199254740993", "-9007199254740993"),
        ("integer", 9007199254740993, "9007199254740993", "9007199254740993"),
        ("integer", 10**30, str(10**30), str(10**30)),
        ("time", "09:00:00+02", "09:00:00+02", "09:00:00+02:00"),
        ("integer", None, "NULL", None),
        ("decimal", "30.30", "30.30", 30.3),
        ("decimal", "0.000", "0.000", 0.0),
        ("decimal", "12345678901234567.89", "12345678901234567.89", "12345678901234567.89"),
        ("decimal", "2.5000000000000000", "2.5000000000000000", 2.5),
        ("decimal", "9" * 5000, "9" * 5000, "9" * 5000),
        ("decimal", "1e-400", "1e-400", "1e-400"),
        ("decimal", "NaN", "NaN", "NaN"),
        ("float", "0.30000000000000004", "0.30000000000000004", 0.30000000000000004),
        ("float", "-Infinity", "-Infinity", "-Infinity"),
        ("float", float("inf"), "Infinity", "Infinity"),
        ("other", 1.0, "1.0", 1.0),
        ("other", True, "true", True),
        ("other", "t", "t", "t"),
        ("boolean", "f", "false", False),
        ("boolean", 1, "true", True),
        ("boolean", 7, "7", 7),
        ("timestamp", "2024-01-01 09:00:00", "2024-01-01T09:00:00", "2024-01-01T09:00:00"),
        ("timestamp", "0044-03-15 12:00:00 BC", "0044-03-15T12:00:00 BC", "0044-03-15T12:00:00 BC"),
        ("timestamptz", "-infinity", "-infinity", "-infinity"),
        ("timestamptz", "2024-01-01 09:00:00.5-03", "2024-01-01T09:00:00.5-03", "2024-01-01T09:00:00.5-03:00"),
        ("timestamptz", "2024-01-01 09:00:00+05:30", "2024-01-01T09:00:00+05:30", "2024-01-01T09:00:00+05:30"),
        ("timestamptz", "0044-03-15 12:00:00+00 BC", "0044-03-15T12:00:00+00 BC", "0044-03-15T12:00:00+00:00 BC"),
        ("date", "2024-01-01", "2024-01-01", "2024-01-01"),
        ("interval", "1 mon", "1 mon", "1 mon"),
        ("binary", b"\x00\xff", r"\x00ff", r"\x00ff"),
        ("binary", r"\x00ff", r"\x00ff", r"\x00ff"),
        ("json", '{"a": [1.10, 1e400]}', '{"a": [1.10, 1e400]}', {"a": [1.1, "1e400"]}),
        ("json", "[9007199254740993]", "[9007199254740993]", ["9007199254740993"]),
        ("json", '{"id":1,"id":2}', '{"id":1,"id":2}', {"id": 1, "id_2": 2}),
        ("json", r'["\ud800"]', r'["\ud800"]', r'["\ud800"]'),
        ("json", "[" * 999 + "]" * 999, "[" * 999 + "]" * 999, "[" * 999 + "]" * 999),
        ("text", "", '""', ""),
        ("text", "NULL", '"NULL"', "NULL"),
        ("text", "a\tb\nc\x7f\u2028", r'"a\tb\nc\u007f\u2028"', "a\tb\nc\x7f\u2028"),
        ("text", "-- note: x", '"-- note: x"', "-- note: x"),
        ("text", '"华东"', r'"\"华东\""', '"华东"'),
        ("text", "华\u3000东 \\n", "华\u3000东 \\n", "华\u3000东 \\n"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_values_are_exact(kind, cell, text, value, count):
    answer = reply(columns("v", kind=kind), [(cell,)] * count, characters=100_000)
    assert answer.text.split("\n") == ["v", *[text] * count]
    assert repr(answer.data) == repr([{"v": value}] * count)


@pytest.mark.parametrize(
    ("element", "cell", "text"),
    [
        ("integer", "{1,NULL}", "[1,null]"),
        ("integer", "[0:1][1:2]={{1,2},{3,4}}", "[[1,2],[3,4]]"),
        ("decimal", "{1.10,NaN}", '[1.10,"NaN"]'),
        ("text", "{}", "[]"),
        ("text", r'{a,"NULL","","b,{c}","q\"\\",12,é}', r'["a","NULL","","b,{c}","q\"\\","12","é"]'),
        ("boolean", "{t,f}", "[true,false]"),
        ("timestamptz", '{"2024-01-01 09:00:00+00"}', '["2024-01-01T09:00:00+00:00"]'),
        ("json", r'{"{\"a\": 1}",2}', '[{"a": 1},2]'),
        ("binary", r'{"\\x00ff"}', r'["\\x00ff"]'),
    ],
)
def test_arrays_are_json(element, cell, text):
    answer = reply(columns("v", kind="array", element=element), [(cell,)])
    assert (answer.text, answer.data) == (f"v\n{text}", [{"v": json.loads(text)}])


@seeded
@given(st.decimals(allow_nan=False, allow_infinity=False) | st.floats(allow_nan=False).map(repr).map(Decimal))
def test_a_number_keeps_its_value_through_a_double(number):
    value = json.loads(reply(columns("v", kind="decimal"), [(str(number),)], True).text, parse_int=float)["data"][0][
        "v"
    ]
    assert Decimal(value if isinstance(value, str) else repr(value)) == number


awkward_text = st.text() | st.lists(st.sampled_from(["NULL", "--", '"', "\t", "\n", "\\", " ", "\x85"])).map("".join)


@seeded
@given(st.lists(st.tuples(st.none() | awkward_text, awkward_text), max_size=8), awkward_text)
def test_text_reads_back(rows, name):
    assert read_text(reply(columns(name, "é1"), rows).text) == [[name, "é1"], *map(list, rows)]


def test_repeated_names_become_unique():
    assert unique_names(["id", "id", "id_2", "id"]) == ["id", "id_3", "id_2", "id_4"]
    assert reply(columns("a", "a"), [("fig", "kiwi")]).data == [{"a": "fig", "a_2": "kiwi"}]


def test_a_column_with_no_type_takes_that_of_its_values():
    untyped = [ResultColumn(name, "", Kind.OTHER) for name in "abcd"]
    shown = reply(untyped, [(None, 1, 1, None), (1, 1.5, "x", None)]).envelope["columns"]
    assert [column["type"] for column in shown] == ["integer", "real", "any", "any"]


def test_an_empty_result_is_a_success_that_says_so():
    answer = reply(columns("a"), [], notes=[Note("hint", "two\nlines")])
    assert answer.text == "a\n-- empty: No rows.\n-- hint: two lines"
    assert (answer.success, answer.data, answer.envelope["truncated"]) == (True, [], False)


@both_forms
@seeded
@given(st.integers(0, 30), st.lists(st.sampled_from([0, 5, 80, 300, 2_001]), min_size=1, max_size=40), st.data())
def test_any_table_stays_in_budget_and_says_what_is_missing(as_json, height, lengths, data):
    letter = data.draw(st.sampled_from('x\n"华'))
    rows = [[letter * length for length in lengths[at:] + lengths[:at]] for at in range(height)]
    answer = reply(columns(*(f"c{at}" for at in range(len(lengths)))), rows, as_json, characters=2_000)
    shown = [list(row.values()) for row in answer.data] if as_json else read_text(answer.text)[1:]
    assert len(answer.text) <= 2_000
    assert bool(shown) == bool(rows)
    for got, wanted in zip(shown, rows, strict=False):
        assert all(
            a == b or (b.startswith(a.partition(CUT_MARK)[0]) and a.endswith(CUT_MARK))
            for a, b in zip(got, wanted, strict=False)
        )
    if shown != rows:
        assert answer.envelope["truncated"] if as_json else "-- truncated: " in answer.text


@both_forms
def test_whole_rows_are_cut_and_the_next_offset_is_given(as_json):
    answer = reply(columns("a"), [("x" * 200,)] * 100, as_json, offset=40)
    count = answer.text.count("x" * 200)
    assert 7_700 < len(answer.text) <= 8_000
    assert f"offset={40 + count}," in answer.text
    assert CUT_MARK not in answer.text


@both_forms
@pytest.mark.parametrize(
    ("kind", "huge"),
    [("text", "x" * 8_001), ("binary", b"x" * 8_001), ("json", "[" + "1," * 4_000)],
    ids=["text", "binary", "json"],
)
def test_a_huge_cell_leaves_room_for_the_rest(as_json, kind, huge):
    rows = [(huge, "first"), *[(None, "other")] * 50]
    text = reply([*columns("a", kind=kind), *columns("b")], rows, as_json).text
    assert 7_900 < len(text) <= 8_000
    assert (text.count("first"), text.count("other"), text.count(CUT_MARK)) == (1, 50, 2)
    assert "substr" in text


@both_forms
def test_too_many_columns_are_cut(as_json):
    text = reply(columns(*(f"column_{at}" for at in range(1_600))), [["v"] * 1_600] * 5, as_json).text
    assert len(text) <= 8_000
    assert "of 1600 columns shown" in text


def test_a_refusal_in_both_forms():
    refusal = Refusal(QUERY_FAILED, "No\n" + "x" * 9_000, "Try again.", risk="low")
    assert Reply(refusal).text == f"query_failed: No {'x' * 1_996}… (risk: low)\nhint: Try again."
    assert list(Reply(refusal).envelope["error"]) == ["code", "message", "hint", "risk"]
    with pytest.raises(Refusal, match="No"):
        _ = Reply(refusal).data


def exported(writer, *batches):
    file = io.BytesIO()
    write = writer(file).write
    for batch in batches:
        write(batch)
    return file.getvalue().decode()


@pytest.mark.parametrize(
    ("cell", "field"),
    [
        (None, ""),
        ("", '""'),
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-1+1", "'-1+1"),
        ("+47 555", "'+47 555"),
        ("\tx", '"\'\tx"'),
        ("a;=1", '"a;=1"'),
        ("-1.5e3", "-1.5e3"),
        (-7, "-7"),
        (b"\x00", r"\x00"),
    ],
)
def test_csv_cells_and_headers_stay_text(cell, field):
    batch = Rows(columns("=a", "b", kind="other"), [(cell, 1)])
    assert exported(CsvWriter, batch, batch) == f"'=a,b\r\n{field},1\r\n{field},1\r\n"


@seeded
@given(st.lists(st.tuples(awkward_text, awkward_text), max_size=5))
def test_exports_read_back(rows):
    batch = Rows(columns("a", "a"), [(f"a{first}", f"b{second}") for first, second in rows])
    assert list(csv.reader(io.StringIO(exported(CsvWriter, batch), newline=""))) == [
        ["a", "a_2"],
        *map(list, batch.rows),
    ]
    lines = exported(JsonLinesWriter, batch).split("\n")[:-1]
    assert [json.loads(line) for line in lines] == [{"a": a, "a_2": b} for a, b in batch.rows]
