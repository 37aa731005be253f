"""Expressions have the same values on both engines, and fail on both."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from engines import both, save

RECORD = {"k": 'é"\x1f\n', "b": b"\xff", "d": Decimal("1.50"), "at": datetime(2024, 1, 1, 0, 0, 0, 4005, UTC)}
ROWS = {
    "id": [1, 2, 3, 4, 5],
    "i": [7, -7, 2**53 + 1, 0, None],
    "j": pa.array([2, 3, -2, 127, None], pa.int8()),
    "f": [2.5, -0.0, float(2**53), float("nan"), None],
    "g": [0.1, -2.675, 1e-7, 12345678.9, None],
    "h": pa.array([0.1, -2.5, 16777216, 1e-3, None], pa.float32()),
    "d": pa.array([Decimal("1.25"), Decimal("-0.05"), Decimal("999.99"), Decimal("0.10"), None], pa.decimal128(5, 2)),
    "s": [" Straße ", "a_c%\\", "ΟΔΟΣ😀İ", "ab\r\n", None],
    "day": [date(2024, 2, 29), date(1969, 12, 31), date(2027, 1, 1), date(1500, 1, 31), None],
    "at": [datetime(2024, 1, 31, 23, 59, 59, 999999, UTC), datetime(1969, 12, 31, 12, 0, 1, 500, UTC)] * 2 + [None],
    "clock": [datetime(2026, 3, 29, 2, 30), datetime(1999, 12, 31)] * 2 + [None],
    "l": [[1, None], [], [3], [4], None],
    "m": pa.array([[("a", 1.5)], [], [("b", None)], [("a", 1e-9)], None], pa.map_(pa.string(), pa.float64())),
    "r": [[RECORD], [{}]] * 2 + [None],
    "doc": [
        '{"a": {"b": [1.50, "x", {"c": null}, null]}, "d e": "\\u00e9"}',
        '[{"a": "x"}, {"a": 1e3}]',
        '[{"a": "y"}]',
        "{",
        None,
    ],
}

GROUPS = {
    "functions": r"""
        try_cast(s as int); try_cast(i || '' as int); try_cast(i as tinyint); try_cast(f as int)
        try_cast(d || '' as decimal(2,1)); try_cast(day || '' as date); try_cast(id || 'e999' as double)
        try_cast(s as boolean); cast(d || '' as decimal(5,1)); cast(l as array<string>)
        cast(m as map<string,float>); m['a']; element_at(m, 'b'); try_element_at(l, -1); r[0].k
        if(size(l) > 0, l[0] + element_at(l, 1), 0); split_part(s, '_', 2); split_part(s, '', -1)
        split_part(s, 'a', j); regexp_extract(s, '(?i)([a-z]+?)(.)', 2); regexp_extract(s, 'z|(b)')
        regexp_replace(s, '([ab])(x)?', '$2\$$10'); regexp_replace(id || 'abc', 'b*', '-')
        regexp_replace(s, '^\s*', '-'); md5(s); sha2(s, 0); sha2(s, 384); hex(i); hex(j); hex(s); unhex(s)
        unhex(id || 'aB'); base64(rpad(s, 200, 'x')); unbase64(base64(rpad(s, 200))); lpad(s, j, 'éb'); rpad(i, 3)
        to_json(r); to_json(m); to_json(l); get_json_object(doc, '$.a'); get_json_object(doc, '$.a.b[1]')
        get_json_object(doc, '$.a.b[2].c'); get_json_object(doc, '$.a.b[3]'); get_json_object(doc, '$[''d e'']')
        get_json_object(doc, '$[*].a'); get_json_object(doc, '$'); to_date(id || '/2/26', 'd/M/yy')
        to_date('202406' || id, 'yyyyDDD'); to_timestamp(id || ' JAN 2026 12:05 am', 'd MMM yyyy hh:mm a')
        to_date(id || ' March 2026 23 -0200', 'd MMMM yyyy HH Z')
        to_timestamp('2026013' || id % 2 || 'T10:00:00.5-01:30', 'yyyyMMdd''T''HH:mm:ss.SSSXXX')""",
    "numbers": """
        i + j; i - 1; j * j; i / j; i % j; -j; abs(i); f + g; g * h; h * h; h / h; g % 2; d + i; d * d; d / 3
        d % 0.3; d / d
        round(d, 1); round(i, -1); round(g, 2); round(h); floor(g); ceil(d); isnan(f); 1e3 + 2.50
        -9223372036854775807 - j % 2 % 1
        cast(g as int); cast(d as int); cast(g as decimal(12,2)); cast(h as decimal(20,9)); cast(g as float)
        cast(d as double)
        cast(i as boolean); cast(i > 0 as int); cast(cast(i as double) * 512 as decimal(25,0))""",
    "comparisons": """
        i = f; i > f; f <=> i; f = 0; f > 1e308; h = 0.1; g = 0.1; h = d; g < d; d = 1.250; i between -7 and j; day < at
        at = clock
        f in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11); i in (7, null); i not in (1.5); s in ('x', 'a_c%\\')
        day in ('2024-02-29')
        s < 'b'; l = l; greatest(f, g); least(i, j, d); coalesce(i, d); nullif(j, 2); if(i > 0, 'p', null); size(l)
        case j when 2 then d when 3 then 1 end; i > 0 or null; not (i is distinct from 7); x'ff00'; i is null""",
    "text": r"""
        upper(s); lower(s); trim(s); ltrim(s); rtrim(s); length(s); substring(s, 2, 3); substring(s, -2)
        substring(s, 0, j)
        left(s, j); right(s, j); replace(s, 'a', '$1'); replace(s, ''); concat_ws('-', s, i, d)
        s || day || at || clock || g || h || f
        s like 'a\_c%'; s like 'ab__'; s ilike '%STRA%'; s like 'a_c!%%' escape '!'; startswith(s, 'a'); contains(s, '')
        s rlike '^ab.$'; s rlike '(?m)^ab.$'; s rlike '^[[:alpha:]]_'; s rlike '(?i)οδος.\pL$'
        s rlike '\bStra\b|c{1,}%'
        s rlike '[a&&b]'
        cast(cast(i as string) as bigint); cast(cast(d as string) as decimal(9,3)); cast(cast(g as string) as double)
        cast(cast(at as string) as date); to_timestamp(at || '+02:00'); cast(clock || '' as timestamp_ntz)
        cast((i > 0) || '' as boolean)""",
    "times": """
        day + j; day - 1; day - date '2000-01-01'; at + interval 1 month; day - interval 1 year
        clock + interval 25 hours
        day + interval 1 second; at - interval 2 weeks; to_date(at); date_trunc('week', at); date_trunc('hour', clock)
        trunc(day, 'mm')
        date_trunc('millisecond', at); date_trunc('quarter', day); year(day); quarter(at); month(day); day(at)
        dayofweek(day)
        dayofyear(day); weekofyear(day); hour(at); minute(clock); second(at); datediff(at, day); cast(day as timestamp)
        date_format(at, 'yyyy-MM-dd EEE MMMM DDD hh:mm:ss.SSS a'); timestamp '2026-01-01 01:02:03.000004+01:00'""",
}


@pytest.mark.parametrize("group", GROUPS)
def test_values(tmp_path, group):
    expressions = [text.strip() for line in GROUPS[group].strip().splitlines() for text in line.split(";")]
    flags = [f"--derive=e{i}={text}" for i, text in enumerate(expressions)]
    assert both(tmp_path / "t", save(tmp_path / "source", ROWS), "--on", "id", *flags) == (5, 0, 0)


@pytest.mark.parametrize(
    "expression",
    [
        "g * 1e308", "h * h * h * h * h * h", "cast(g * 1e300 as float)", "cast(f as decimal(30,2))",
        "cast(f as bigint)",
        "cast(i as int)", "cast(d as decimal(3,1))", "g / (j - 2)", "floor(f)", "floor(g * 1e30)", "cast(s as int)",
        "cast(id || 'e999' as double)", "cast(id || 'd' as double)", "cast(id || '000.1' as decimal(5,2))",
        "cast('202' || id as date)", "to_timestamp(day || ' 00:00:00.0000001')", "day + 2147483647",
        "l[1]", "element_at(l, 0)", "split_part(s, 'a', 0)", "unbase64(id || '-__')", "to_date(id || '', 'dd')",
    ],
)  # fmt: skip
def test_failures(tmp_path, expression):
    assert both(tmp_path / "t", save(tmp_path / "source", ROWS), "--on", "id", f"--derive=e={expression}")[0] == 3
