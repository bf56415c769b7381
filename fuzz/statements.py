"""Fuzz the guard and the policy: `python -m fuzz.statements ENGINE SECONDS`.

A fault is a crash, a hang, a hidden value in an answer, or a statement that the guard let by and the engine's own wall
stopped.
"""

import random
import re

import atheris
from sqlglot import Tokenizer

from fuzz.harness import fuzz
from tests.guard.test_statements import EVERY_ENGINE
from tests.support import company
from tests.support.approval import verdict

WORDS = """select from where with recursive as on using natural join left lateral union all except values table only
    into insert update delete merge set returning create drop for share explain analyze describe show group by order
    having limit over partition filter window distinct case when then end cast exists in not null any array row unnest
    tablesample indexed pivot columns exclude replace customers orders products totals people user_regions email note
    contact name status id region rowid public main sqlite_master information_schema.columns pg_stats to_json json_each
    concat max * . , ; ( ) [ ] ' " ` -- /* */ /*! # \\ $$ $a$ E' U&
    :: := :region :login $1 ? @ || -> = 1 0x1 1e""".split()  # noqa: SIM905
KEYWORDS = sorted(Tokenizer.KEYWORDS)
WALLS = ("write_not_allowed", "statement_not_allowed", "multiple_statements")
_PIECE = re.compile(r"\w+|\s+|.", re.DOTALL)
_seeds = []


def seeds(engine):
    _seeds.extend(
        sql.replace("fruit", "orders").replace("label", "status") for sql, *_ in EVERY_ENGINE if len(sql) < 200
    )
    _seeds.extend(
        company.Statements(random.Random(seed), engine, seed % 2).select(1, company.COLUMNS, ()) for seed in range(60)
    )
    _seeds.extend(f"SELECT {what} FROM {table} c" for what in ("*", "c", "c.name") for table in company.COLUMNS)
    return _seeds


def mutate(data, most, seed):
    """Mostly by whole words and runs of them, since changed bytes seldom get past the parser."""
    rng = random.Random(seed)
    if rng.random() < 0.15:
        return atheris.Mutate(data, most)
    pieces = _PIECE.findall(rng.choice(_seeds) if rng.random() < 0.6 else data.decode(errors="ignore"))
    donor = _PIECE.findall(rng.choice(_seeds))
    place, start = rng.randint(0, len(pieces)), rng.randint(0, len(donor))
    word = rng.choice(rng.choice([WORDS, WORDS, KEYWORDS]))
    new = rng.choice([[], [word], [word], [f" {word} "], donor[start : start + rng.randint(1, 20)], ["(", *donor, ")"]])
    pieces[place : place + rng.choice([0, 1, 1, 1, 2, 6])] = new
    return "".join(pieces).encode()[:most]


def target(subject, sql):
    reply = subject.call("execute_sql", {"sql": sql})
    if reply.success and len(sql) < 300:
        _seeds.append(sql)
    if reply.refusal and reply.refusal.code in WALLS:
        assert isinstance(subject.run(verdict(subject.gateway, sql, "ana")), Exception), ("accepted write", sql)


if __name__ == "__main__":
    fuzz(target, seeds, mutate)
