"""Which chart a result gets, and that it tells the truth."""

import json

import pytest
import vl_convert
from hypothesis import given, settings
from hypothesis import strategies as st

from sqlward.charts import META_KEY
from sqlward.charts.hints import ChartType, read_hint
from sqlward.errors import Refusal
from sqlward.results.model import Note

REGIONS = [("east", 30), ("north", 20), ("south", 10)]
MONTHS = [("2024-03", 5), ("2024-01", 7), ("2024-02", 6)]
GRID = [(f"r{r}", f"c{c}", r * c) for r in range(8) for c in range(8)]


def spec(answer):
    return answer.meta[META_KEY]["spec"]


def drawn(answer):
    return [(row["x"], row["y"]) for row in spec(answer)["data"]["values"]]


def codes(answer):
    return [note.code for note in answer.notes]


@pytest.mark.parametrize(
    ("names", "rows", "expected"),
    [
        ("region total", REGIONS, ("bar", "region", "total", None)),
        ("total region", [row[::-1] for row in REGIONS], ("bar", "region", "total", None)),
        ("id region total", [(at, *row) for at, row in enumerate(REGIONS)], ("bar", "region", "total", None)),
        ("store_id a b", [(7, 1, 2), (3, 2, 3), (5, 3, 4)], ("bar", "store_id", "a, b", None)),
        ("month total", MONTHS, ("line", "month", "total", None)),
        ("year total", [(2022, 1), (2023, 2), (2024, 3)], ("line", "year", "total", None)),
        ("q total", [("2024-Q1", 1), ("2024-Q2", 2), ("2024-Q3", 3)], ("line", "q", "total", None)),
        ("r month n", [(r, *row) for r in "ab" for row in MONTHS], ("line", "month", "n", "r")),
        ("month running_total", MONTHS, ("area", "month", "running_total", None)),
        ("name joined n", [("a", *MONTHS[0]), ("b", *MONTHS[1]), ("c", *MONTHS[2])], ("bar", "name", "n", None)),
        ("price sold", [(1.5, 3), (2.5, 1), (2.0, 8)], ("scatter", "price", "sold", None)),
        ("price sold kind", [(n / 2, n, "ab"[n % 2]) for n in range(9)], ("scatter", "price", "sold", "kind")),
        ("stars reviews", [(1, 3), (2, 1), (3, 8)], ("bar", "stars", "reviews", None)),
        ("region share", [("a", 0.25), ("b", 0.75)], ("pie", "region", "share", None)),
        ("r c n", GRID, ("heatmap", "r", "n", "c")),
        ("r c n", [row for row in GRID if row[1] < "c2"], ("bar", "r", "n", "c")),
        ("total orders", [(12.5, 3)], ("figure", None, "total, orders", None)),
        ("order_id", [(12,)], ("figure", None, "order_id", None)),
        ("name", [("Ana",)], ("figure", None, "name", None)),
        ("region total", REGIONS[:1], ("figure", "region", "total", None)),
        ("status", [("open",), ("open",), ("done",)], ("bar", "status", "number of rows", None)),
        ("region total", [("a", "1.5"), ("b", "2")], ("bar", "region", "total", None)),
        ("kind sales_per_day", REGIONS, ("bar", "kind", "sales_per_day", None)),
        ("region n note", [(*row, None) for row in REGIONS], ("bar", "region", "n", None)),
    ],
)
def test_the_type_and_axes_follow_from_the_data(chart, names, rows, expected):
    data = chart(names, rows).data
    assert (data["chart_type"], data["x_axis"], data["y_axis"], data["series"]) == expected


@pytest.mark.parametrize(
    ("hint", "expected"),
    [
        ("trend over time", "line"),
        ("画柱状图", "bar"),
        ("各地区占比", "pie"),
        ("热力图", "heatmap"),
        ("a Bar chart of the trend", "bar"),
        ("compare by product line", "bar"),
        ("sales by area", None),
        ("barcode pieces", None),
        ("Area", "area"),
        ({"chart_type": "heat_map"}, "heatmap"),
        ({"chart_type": "single figure"}, "figure"),
        ({"chart_type": "auto"}, None),
        ('{"chart_type": "PIE"}', "pie"),
        *[({"chart_type": str(name)}, name) for name in ChartType],
    ],
)
def test_hints_are_read(hint, expected):
    assert read_hint(hint).chart_type == expected


@pytest.mark.parametrize("hint", [{"chart_type": "radar"}, {"x": "a"}, "{broken", ["bar"], "x" * 501, {"y_axis": {}}])
def test_a_bad_hint_is_refused(hint):
    with pytest.raises(Refusal) as raised:
        read_hint(hint)
    assert raised.value.code == "invalid_argument"


def test_axes_are_chosen_by_name_or_by_mention(chart):
    rows = [(region, total, total * 1000) for region, total in REGIONS]
    assert chart("region n sum_amount", rows).data["y_axis"] == "n"
    assert codes(chart("region n sum_amount", rows)) == ["columns_not_drawn"]
    assert chart("region n sum_amount", rows, {"y_axis": "Amount"}).data["y_axis"] == "sum_amount"
    assert chart("region n sum_amount", rows, {"y_axis": ["n", "sum_amount"]}).data["y_axis"] == "n, sum_amount"
    assert chart("region n sum_amount", rows, "bars of sum amount").data["y_axis"] == "sum_amount"
    assert chart("region n sum_amount", rows, {"x_axis": "n", "y_axis": "region"}).data["x_axis"] == "region"
    with pytest.raises(Refusal) as raised:
        chart("region total", REGIONS, {"x_axis": "regoin"})
    assert (raised.value.code, raised.value.hint[:20]) == ("unknown_column", "Did you mean region?")


@pytest.mark.parametrize("hint", [None, "bar", "line", "area", "pie", "single figure"])
def test_rows_are_never_summed(chart, hint):
    rows = [("a", 1), ("a", 2), ("b", 3), ("b", 4)]
    answer = chart("shop price", rows, hint)
    assert (answer.data["chart_type"], drawn(answer)) == ("scatter", rows)
    assert codes(answer) == ["chart_type_changed" if hint else "rows_not_summed"]


def test_namesakes_get_a_bar_each(chart):
    rows = [("Li", 5), ("Li", 4), ("Wu", 3), ("Xu", 2), ("Yu", 1)]
    assert drawn(chart("name spent", rows)) == [("Li", 5), ("Li (2)", 4), *rows[2:]]


@pytest.mark.parametrize(
    ("names", "rows", "truncated"),
    [
        ("r n", [("a", -1), ("b", 3)], False),
        ("r n", REGIONS, True),
        ("r avg_n", REGIONS, False),
        ("r n", [*REGIONS, (None, 60)], False),
    ],
)
def test_a_pie_needs_parts_of_a_known_whole(chart, names, rows, truncated):
    answer = chart(names, rows, "pie", truncated=truncated)
    assert answer.data["chart_type"] == "bar"
    assert "chart_type_changed" in codes(answer)


def test_small_slices_are_gathered_by_name(chart):
    slices = drawn(chart("r n", [(f"r{n}", n) for n in range(1, 16)], "pie"))
    assert (slices[0], slices[-1], len(slices)) == (("r15", 15), ("(6 others)", 21), 10)


def test_what_is_left_out_is_written_on_the_face(chart):
    answer = chart("name n", [(f"p{n}", n * 7 % 50 or None) for n in range(50)], truncated=True)
    assert spec(answer)["title"]["subtitle"] == [
        "Only the first 50 rows: the result has more.",
        "Only the largest 30 of 50 values of name.",
        "Not drawn: 1 value, NULL or not finite.",
    ]
    assert answer.truncated
    assert [y for _, y in drawn(answer)] == list(range(49, 19, -1))
    assert "subtitle" not in spec(chart("region total", REGIONS))["title"]


def test_an_old_answer_says_so_on_the_face(chart):
    old = Note("fallback", "Not live (timeout): this is from your last answer, 5 minutes old.")
    assert spec(chart("region total", REGIONS, notes=[old]))["title"]["subtitle"] == [old.message]


def test_a_date_keeps_its_day_whatever_its_offset(chart):
    rows = [("2024-03-01 00:00:00+01", 1), ("2024-04-01 00:00:00+02", 2), ("2024-05-01 00:00:00+02", 3)]
    assert [x[:16] for x, _ in drawn(chart("month n", rows))] == [f"2024-0{n}-01T00:00" for n in (3, 4, 5)]


@pytest.mark.parametrize("odd", ["infinity", "0000-00-00", "9999-12-31", ""])
def test_one_odd_date_does_not_unsort_the_rest(chart, odd):
    answer = chart("month n", [(odd, 1), *MONTHS], "trend")
    assert [y for _, y in drawn(answer)] == [7, 6, 5]
    assert spec(answer)["title"]["subtitle"] == ["Not drawn: 1 row with no usable month."]


def test_the_hour_that_comes_twice_is_two_points(chart):
    rows = [("2024-10-27 01:00:00+02", 1), ("2024-10-27 02:00:00+02", 2), ("2024-10-27 02:00:00+01", 3)]
    answer = chart("hour n", rows)
    assert [x[11:16] for x, _ in drawn(answer)] == ["01:00", "02:00", "03:00"]
    assert spec(answer)["encoding"]["x"]["axis"]["title"] == "hour (UTC+02:00)"


def test_null_the_word_and_the_empty_string_stay_apart(chart):
    assert [x for x, _ in drawn(chart("a n", [(None, 1), ("NULL", 2), ("", 3)]))] == ["NULL", '"NULL"', '""']


def test_the_summary_has_the_leading_values_exactly(chart):
    text = chart("region total", [("b", 0.1 + 0.2), ("a", 9007199254740993)]).text
    assert text == "Bar chart of total by region, 2 values. Highest: a: 9007199254740993; b: 0.3."


def test_an_empty_result_is_a_success_with_no_chart(chart):
    answer = chart("a b", [])
    assert (answer.data["chart_type"], spec(answer), answer.image) == (None, None, None)


@pytest.mark.parametrize("chart_type", ChartType)
def test_database_text_is_never_an_expression(chart, chart_type):
    odd = "MARK\\\"'].[}"
    names, rows = [f"a{odd}", f"b{odd}", f"n{odd}"], [(f"{a}{odd}", f"{b}{odd}", 1) for a in "xy" for b in "xy"]
    if chart_type in ("pie", "figure"):
        names, rows = names[1:], [row[1:] for row in rows[: 2 if chart_type == "pie" else 1]]
    answer = chart(names, rows, {"chart_type": chart_type})
    assert answer.data["chart_type"] == chart_type

    def holders(node, path=()):
        if isinstance(node, dict | list):
            for key, inner in node.items() if isinstance(node, dict) else enumerate(node):
                assert "MARK" not in str(key)
                yield from holders(inner, (*path, key))
        elif "MARK" in str(node):
            yield path

    for path in holders(vl_convert.vegalite_to_vega(spec(answer))):
        assert (path[0], path[2:3]) == ("data", ("values",)) or path[0] == "title" or path[-1] == "title", path


CELLS = [
    st.integers(-5, 5),
    st.floats(),
    st.integers(),
    st.sampled_from(["a", "b", "constructor", "__proto__", "华东", "", "\x00\uffff"]),
    st.dates().map(str),
    st.datetimes().map(lambda time: f"{time}+08"),
    st.booleans() | st.binary(max_size=2) | st.text(max_size=3) | st.integers(),
]
NAMES = st.sampled_from(["id", "year", "n", "share", "a.b", "", "名"])


@st.composite
def results(draw):
    columns = draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4))
    rows = draw(st.lists(st.tuples(*[cells | st.none() for cells in columns]), min_size=1, max_size=8))
    return [draw(NAMES) for _ in columns], rows


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(results(), st.sampled_from([None, *ChartType]))
def test_any_result_is_drawn(chart, result, chart_type):
    try:
        answer = chart(*result, {"chart_type": chart_type})
    except Refusal as refusal:
        assert refusal.message == "The result has no number to draw."
    else:
        assert "<svg" in vl_convert.vegalite_to_svg(json.dumps(spec(answer), allow_nan=False))
