"""The tools that sqlward comes with, in the order in which they are listed."""

from sqlward.changes.tools import CHANGE_DATA, ROLLBACK_CHANGE
from sqlward.tools.admin import ADMIN_TOOLS
from sqlward.tools.clock import GET_CURRENT_UTC_DATE
from sqlward.tools.query import EXECUTE_SQL
from sqlward.tools.schema import GET_MULTIPLE_TABLE_SCHEMAS, GET_TABLE_SCHEMA
from sqlward.tools.search import SEARCH_DATA
from sqlward.tools.search_schema import SEARCH_SCHEMA
from sqlward.tools.visualize import VISUALIZE

BUILT_IN = (
    EXECUTE_SQL,
    GET_TABLE_SCHEMA,
    GET_MULTIPLE_TABLE_SCHEMAS,
    SEARCH_SCHEMA,
    SEARCH_DATA,
    VISUALIZE,
    CHANGE_DATA,
    ROLLBACK_CHANGE,
    GET_CURRENT_UTC_DATE,
    *ADMIN_TOOLS,
)
