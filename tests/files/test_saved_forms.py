"""A file as people save it gives the clean file's answers, or a message that names the cause and the setting."""

import gzip

import pytest

CLEAN = """id,zip,name,sold,price
1,01234,Zoë,2024-01-15,1234.50
2,98765,"Bo, Jr",2024-02-03,19.99
3,00501,Cy,2024-03-28,-0.10
"""
GERMAN = """id;zip;name;sold;price
1;01234;Zoë;15.01.2024;1.234,50
2;98765;Bo, Jr;03.02.2024;19,99
3;00501;Cy;28.03.2024;-0,10
"""
ANSWER = """id\tzip\tname\tsold\tprice
1\t01234\tZoë\t2024-01-15\t1234.50
2\t98765\tBo, Jr\t2024-02-03\t19.99
3\t00501\tCy\t2024-03-28\t-0.10"""
FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "tabs": GERMAN.replace(";", "\t"),
    "byte-order mark": "\ufeff" + GERMAN,
    "utf-16": GERMAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "title": "Sales, by shop\n\n" + CLEAN,
    "padded title": "Sales;;;;\n;;;;\nExported:;today;;;\n" + GERMAN,
    "separator line": "sep=;\n" + GERMAN,
    "groups above the header": "Who,,,What,\n" + CLEAN,
    "units": CLEAN.replace("\n", "\n-,,,,EUR\n", 1),
    "empty rows": CLEAN.replace("\n2", "\n\n,,,,\n  \n2") + ",,,,\n\n",
    "bare separators": CLEAN.replace("\n2", "\n,,,,\n2"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", ", ").replace("Bo,  Jr", "Bo, Jr"),
    "totals": CLEAN + "Total,,,,1254.39\n",
    "footnote": CLEAN + "\nSource: the tills\n",
    "decomposed accents": CLEAN.replace("ë", "e\u0308"),
    "accountants": CLEAN.replace("1234.50", '"$1,234.50"').replace("19.99", "$19.99").replace("-0.10", "($0.10)"),
    "month first": CLEAN.replace("2024-01-15", "1/15/2024").replace("2024-02-03", "2/3/2024"),
    "month names": CLEAN.replace("2024-01-15", "15 Jan 2024").replace("2024-02-03", '"February 3, 2024"'),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_answer(serve, any_size, form):
    sales = serve({"sales.csv": FORMS[form]})
    assert sales.rows("SELECT count(*) FROM sales") == [(3,)]
    assert sales.ask("SELECT * FROM sales").text.splitlines()[:4] == ANSWER.splitlines()


def test_a_compressed_file(serve):
    assert serve({"sales.csv.gz": gzip.compress(GERMAN.encode())}).ask("FROM sales").text.strip() == ANSWER


@pytest.mark.parametrize(
    ("cells", "type_name", "read"),
    [
        ("007 12", "varchar", None),
        ("+4912345 +4954321", "varchar", None),
        ("12345678901234567890123 1", "varchar", None),
        ("9007199254740993 -9223372036854775808", "bigint", [9007199254740993, -(2**63)]),
        ("9223372036854775808 1", "varchar", None),
        ("12345678901234567.89 0.1", "decimal(38,2)", ["12345678901234567.89", "0.10"]),
        ("0.123456789012345678 1", "decimal(38,18)", ["0.123456789012345678", "1.000000000000000000"]),
        ("0.30000000000000004 1e-05", "double", [0.30000000000000004, 1e-05]),
        ("1E5 2E10", "varchar", None),
        ("0x10 1_000", "varchar", None),
        ("192.168.100.200 10.100.100.100", "varchar", None),
        ("5% 12.5%", "decimal(18,1)", ["5.0", "12.5"]),
        ("$5 €5", "varchar", None),
        ("1 n/a", "bigint", [1, None]),
        ("NA NA", "varchar", None),
        ("NA DE", "varchar", None),
        ("TRUE false", "boolean", [True, False]),
        ("2024-02-30 2024-01-01", "varchar", None),
        ("13/01/2024 01/13/2024", "varchar", None),
        ("2024-01-01 2024-01-01T10:00", "timestamp", ["2024-01-01 00:00:00", "2024-01-01 10:00:00"]),
        ("2024-01-01T10:00:00+02:00", "timestamptz", ["2024-01-01 08:00:00+00"]),
        ("2024-01-01T10:00:00Z 2024-01-01T10:00:00", "varchar", None),
        ("2024-01-01T10:00:00.123456789", "timestamp_ns", ["2024-01-01 10:00:00.123456789"]),
    ],
)
def test_no_value_is_changed(serve, any_size, cells, type_name, read):
    table = serve({"t.csv": "k,v\n" + "".join(f"a,{cell}\n" for cell in cells.split())})
    assert table.cells("SELECT v FROM t") == (type_name, read or cells.split())


@pytest.mark.parametrize(
    ("usual", "late", "type_name", "read"),
    [
        ("12", "007", "varchar", "007"),
        ("12", "1.5", "decimal(18,1)", "1.5"),
        ("1.5", "1.505", "decimal(18,3)", "1.505"),
        ("1.5", "soon", "varchar", "soon"),
        ("", "7", "bigint", 7),
        ("2024-01-01", "2024-01-01 10:30", "timestamp", "2024-01-01 10:30:00"),
        ("01/02/2024", "01/13/2024", "date", "2024-01-13"),
    ],
)
def test_a_value_far_down_decides_the_type(serve, any_size, usual, late, type_name, read):
    table = serve({"t.csv": "k,v\n" + f"a,{usual}\n" * 3000 + f"z,{late}\n" + f"a,{usual}\n" * 500})
    assert table.cells("SELECT v FROM t WHERE k = 'z'") == (type_name, [read])


@pytest.mark.parametrize(
    ("content", "settings", "read"),
    [
        ("k,v\na,01/02/2024\n", {"date_order": "dmy"}, "2024-02-01"),
        ("k,v\na,01/02/2024\n", {"date_order": "mdy"}, "2024-01-02"),
        ("k;v\na;1.234\n", {"decimal_mark": "comma"}, 1234),
        ("k;v\na;1,234\n", {"decimal_mark": "comma"}, 1.234),
    ],
)
def test_a_column_with_two_readings_names_its_setting(serve, any_size, content, settings, read):
    table = serve({"t.csv": content})
    refusal = table.ask("SELECT max(v) FROM t").refusal
    assert (refusal.code, "column v" in refusal.message) == ("unreadable_file", True)
    assert next(iter(settings)) in refusal.hint
    assert table.rows("SELECT k FROM t") == [("a",)]
    assert serve({}, tables={"T": settings}).rows("SELECT v FROM t") == [(read,)]


def test_another_column_settles_the_reading(serve):
    table = serve({"t.csv": "a;b;c;d\n01/02/2024;31/01/2024;1.234;0,5\n"})
    assert table.rows("SELECT a, c FROM t") == [("2024-02-01", 1234)]


@pytest.mark.parametrize(("encoding", "name"), [("cp1252", "Zoë"), ("gb18030", "华东"), ("utf-16-le", "Bo")])
def test_an_unknown_encoding_names_its_setting_and_spares_other_files(serve, any_size, encoding, name):
    content = ("k,v\n" + "1,a\n" * 5000 + f"2,{name}\n").encode(encoding)
    files = serve({"t.csv": content, "other.csv": "k\n1\n"})
    refusal = files.ask("SELECT v FROM t WHERE k = 2").refusal
    assert (refusal.code, "t.csv" in refusal.message, "encoding:" in refusal.hint) == ("unreadable_file", True, True)
    assert files.rows("FROM other") == [(1,)]
    assert serve({}, encoding=encoding).rows("SELECT v FROM t WHERE k = 2") == [(name,)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "", "empty"),
        ("t.csv", "a,b\n1,2\n3,secret,4\n5,6\n", "Row 3"),
        ("t.csv", 'a,b\n1,"secret\n3,4\n', "quote"),
        ("t.parquet", "secret", "damaged"),
        ("t.xlsx", "secret", "damaged"),
        ("t.json", '[{"a": secret', "JSON"),
        ("t.csv.gz", "secret", "damaged"),
    ],
)
def test_a_broken_file_says_why_and_quotes_nothing(serve, any_size, name, content, cause):
    reply = serve({name: content}).ask("SELECT * FROM t")
    assert (reply.refusal.code, cause in reply.text, "secret" in reply.text) == ("unreadable_file", True, False)


@pytest.mark.parametrize(
    ("content", "names", "count"),
    [
        ("1,a\n2,b\n", "column1 column2", 2),
        ("shop,2023,2024\na,1,2\nb,3,4\n", "shop 2023 2024", 2),
        (",a,A\n0,x,1\n1,y,2\n", "column1 a A_2", 2),
        ("a,b,,\n1,2,3,4\n5,6,7,8\n", "a b column3 column4", 2),
        ("name\nAnn Lee\nBo\n", "name", 2),
        ("firm,sales\nShell,5\nBP,6\nTotal,7\n", "firm sales", 3),
        ("a,b,c,d\n1,,,\n2,,,\n3,x,y,z\n", "a b c d", 3),
        ("a,b\n", "a b", 0),
    ],
)
def test_no_row_is_lost(serve, any_size, content, names, count):
    result = serve({"t.csv": content}).ask("FROM t").result
    assert ([column.name for column in result.columns], len(result.rows)) == (names.split(), count)


def test_settings_overrule_what_is_found(serve):
    table = serve({"t.csv": "x:y\nv:n\n1.10:2\n1.1:3\n"}, separator=":", header_row=2, text_columns=["V*"])
    assert table.rows("FROM t") == [("1.10", 2), ("1.1", 3)]


def test_a_result_says_how_its_own_columns_were_read(serve):
    table = serve({"t.csv": "k,v\na,1\nb,2\nc,about 3\n"})
    assert "sorts as text" in table.ask("SELECT max(v) FROM t").text
    assert "sorts as text" not in table.ask("SELECT k FROM t").text
