import re
from pathlib import Path

from sqlward import Gateway
from tests.support.samples import FRUIT

PAGE = Path(__file__).parents[2] / "docs" / "security.md"


def test_the_documented_login_reads_and_draws_no_warning(postgres):
    database = postgres.create_database(FRUIT)
    database.execute(re.search(r"```sql\n(.*?)```", PAGE.read_text(), re.DOTALL)[1].replace("shop", database.name))
    with Gateway(postgres.url(database.name, "sqlward:change%20me")) as gateway:
        assert gateway.call("execute_sql", sql="SELECT label FROM fruit WHERE id = 1").data
        [served] = gateway.databases.values()
        assert [found for found in gateway._home.wait(served.engine.review_login()) if found.level != "info"] == []
