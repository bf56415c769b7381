"""What callers see while PostgreSQL is restarted, frozen or has its connections cut.

Sixteen callers look up rows by key through a real `sqlward serve --http`, each pausing 10 ms between calls, and every
answer is checked. A statement gets 2 s, and the breaker has its defaults. Each fault lasts for the seconds given as
the argument (default: 15). "Frozen" stops every process of the database with SIGSTOP; "cut" resets every connection
ten times a second. Recovery is the time from the fault's end until every caller has had a right answer.
"""

import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from benchmarks.support.report import table
from sqlward.config.health import BreakerConfig
from tests.support.faults import CLEAR_ERRORS, FAULTS, drill
from tests.support.servers.postgresql import Server

TIMEOUT = 2


def main(seconds=15):
    rows, retry = [], BreakerConfig().retry_seconds
    for name, fault in FAULTS.items():
        with closing(Server()) as server, tempfile.TemporaryDirectory() as folder:
            result = drill(server, fault, Path(folder), seconds=seconds, clients=16, timeout=TIMEOUT, retry=retry)
        codes = Counter(outcome.code for outcome in result.outcomes)
        clear = ", ".join(f"{codes[code]:,} {code}" for code in sorted(CLEAR_ERRORS & codes.keys()))
        other = sum(count for code, count in codes.items() if code not in {*CLEAR_ERRORS, "right"})
        slowest = max(outcome.seconds for outcome in result.outcomes)
        rows.append([name, codes["right"], clear or "none", other, slowest, result.recovery])
    slowest = f"Slowest call (s; deadline {TIMEOUT})"
    table([f"Fault, for {seconds:g} s", "Right", "Clear errors", "Wrong or unclear", slowest, "Recovery (s)"], rows)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
