"""The server's own functions. A plugin can add others that no ordinary login can list, so these alone may run."""

import re

from sqlward.sql.dialect import ANYTHING, FunctionRules

_REFUSED = r"""
    sleep | benchmark | load_file | (get|release|is_free|is_used)_lock | release_all_locks | (master|source)_\w+_wait
  | wait_(for|until)_\w+ | wsrep_\w+ | (next|last|set)val | last_insert_id | found_rows | row_count | uuid_short
  | sys_(exec|eval|get|set) | des_(en|de)crypt | binlog_gtid_pos | internal_\w+ | can_access_\w+ | get_dd_\w+
"""
_INSPECTING = r"default | statement_digest(_text)? | roles_graphml | ps_(current_)?thread_id"

# Words of the grammar that stand before a parenthesis.
_SYNTAX = """
    against all and any as between binary both by case char character columns cube datetime dec decimal distinct
    distinctrow div double else escape except exists float for from group having high_priority in index int integer
    intersect interval is join key lateral leading like limit match mod nchar not numeric nvarchar of on or over
    partition regexp rlike rollup row select separator some sql_big_result sql_buffer_result sql_calc_found_rows
    sql_no_cache sql_small_result straight_join then trailing union using values varbinary varchar when where xor
"""
_COMMON = """
    abs acos adddate addtime aes_decrypt aes_encrypt ascii asin atan atan2 avg bin bit_and bit_count bit_length bit_or
    bit_xor cast ceil ceiling char_length character_length charset coalesce coercibility collation compress concat
    concat_ws connection_id conv convert convert_tz cos cot count crc32 cume_dist curdate current_date current_role
    current_time current_timestamp current_user curtime database date date_add date_format date_sub datediff day
    dayname dayofmonth dayofweek dayofyear default degrees dense_rank elt exp export_set extract extractvalue field
    find_in_set first_value floor format format_bytes format_pico_time from_base64 from_days from_unixtime
    geometrycollection get_format greatest group_concat hex hour if ifnull inet6_aton inet6_ntoa inet_aton inet_ntoa
    insert instr is_ipv4 is_ipv4_compat is_ipv4_mapped is_ipv6 isnull lag last_day last_value lcase lead least left
    length linestring ln localtime localtimestamp locate log log10 log2 lower lpad ltrim make_set makedate maketime max
    md5 microsecond mid min minute month monthname multilinestring multipoint multipolygon name_const now nth_value
    ntile nullif oct octet_length ord percent_rank period_add period_diff pi point polygon position pow power quarter
    quote radians rand random_bytes rank regexp_instr regexp_replace regexp_substr repeat replace reverse right round
    row_number rpad rtrim schema sec_to_time second session_user sha sha1 sha2 sign sin soundex space sqrt std stddev
    stddev_pop stddev_samp str_to_date strcmp subdate substr substring substring_index subtime sum sysdate system_user
    tan time time_format time_to_sec timediff timestamp timestampadd timestampdiff to_base64 to_days to_seconds trim
    truncate ucase uncompress uncompressed_length unhex unix_timestamp updatexml upper user utc_date utc_time
    utc_timestamp uuid var_pop var_samp variance version week weekday weekofyear weight_string year yearweek
"""
_JSON = """
    array array_append array_insert arrayagg contains contains_path depth extract insert keys length merge merge_patch
    merge_preserve object objectagg overlaps pretty quote remove replace schema_valid search set table type unquote
    valid value
"""
_SPATIAL = """
    area asbinary asgeojson astext aswkb aswkt buffer buffer_strategy centroid collect contains convexhull crosses
    difference dimension disjoint distance distance_sphere endpoint envelope equals exteriorring frechetdistance geohash
    geometryn geometrytype geomfromgeojson hausdorffdistance interiorringn intersection intersects isclosed isempty
    issimple isvalid latfromgeohash latitude length lineinterpolatepoint lineinterpolatepoints longfromgeohash longitude
    makeenvelope numgeometries numinteriorring numinteriorrings numpoints overlaps pointatdistance pointfromgeohash
    pointn simplify srid startpoint swapxy symdifference touches transform union validate within x y
"""
_SHAPES = """
    geom geometry geomcoll geometrycollection line linestring mline multilinestring mpoint multipoint mpoly multipolygon
    point poly polygon
"""
_BOUNDS = "contains coveredby covers disjoint equals intersects overlaps touches within"
_MYSQL = """
    any_value bin_to_uuid distance etag from_vector geomcollection grouping gtid_subset gtid_subtract icu_version
    is_uuid json_schema_validation_report json_storage_free json_storage_size ps_current_thread_id ps_thread_id
    regexp_like roles_graphml statement_digest statement_digest_text string_to_vector to_vector uuid_to_bin
    validate_password_strength vector_dim vector_to_string
"""
_MARIADB = """
    add_months area asbinary astext boundary buffer centroid chr column_add column_check column_create column_delete
    column_exists column_get column_json column_list contains crc32c decode decode_histogram decode_oracle encode
    encrypt envelope geomfromtext geomfromwkb glength intersects json_array_intersect json_compact json_detailed
    json_equals json_exists json_key_value json_loose json_normalize json_object_filter_keys json_object_to_array
    json_query kdf lengthb lpad_oracle ltrim_oracle median natural_sort_key nvl nvl2 old_password password
    percentile_cont percentile_disc replace_oracle rownum rpad_oracle rtrim_oracle sformat srid st_boundary st_isring
    st_pointonsurface st_relate substr_oracle sys_guid to_char to_number trim_oracle trunc uuid_v4 uuid_v7 vec_distance
    vec_distance_cosine vec_distance_euclidean vec_fromtext vec_totext within x y
"""

RULES = FunctionRules(
    refused=re.compile(_REFUSED, re.VERBOSE),
    harmless=ANYTHING,
    inspecting=re.compile(_INSPECTING, re.VERBOSE),
    all_listed=True,
)
VOLATILE = frozenset({"rand", "random_bytes", "sysdate", "uuid", "sys_guid", "uuid_v4", "uuid_v7"})


def builtin_names(is_mariadb: bool) -> frozenset[str]:
    return frozenset(
        [
            *f"{_SYNTAX} {_COMMON} {_MARIADB if is_mariadb else _MYSQL}".split(),
            *[f"json_{name}" for name in _JSON.split()],
            *[f"st_{name}" for name in _SPATIAL.split()],
            *[f"st_{shape}from{form}" for shape in _SHAPES.split() for form in ("text", "wkb")],
            *[f"mbr{name}" for name in _BOUNDS.split()],
        ]
    )
