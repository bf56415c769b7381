"""Turns the output of EXPLAIN (FORMAT JSON, VERBOSE) into steps."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlward.catalog.model import TableKey
from sqlward.engines.base import Flow, PlanStep

Node = Mapping[str, Any]

_FLOWS: dict[str, Flow] = {
    "Nested Loop": "loops",
    "Hash Join": "joins",
    "Merge Join": "joins",
    "Limit": "limits",
    "Sort": "waits",
    "Hash": "keeps",
    "Materialize": "keeps",
}

_IN_AGGREGATE = r"\b(?:sum|avg|min|max|count|\w+_agg)\([^']*\({}\)"


def read_plan(explained: str) -> PlanStep:
    return _step(json.loads(explained)[0]["Plan"], 1)


def _step(node: Node, sharers: float) -> PlanStep:
    """`sharers` is the number of processes among which the rows of a parallel step are divided."""
    kind = node["Node Type"]
    if workers := node.get("Workers Planned"):
        sharers = workers + max(0, 1 - 0.3 * workers)
    inputs: list[PlanStep] = []
    repeated: list[PlanStep] = []
    once: list[PlanStep] = []
    own_text = str([value for key, value in node.items() if key != "Plans"]) if "Plans" in node else ""
    for child in sorted(node.get("Plans", ()), key=lambda child: "Subplan Name" in child):
        step, name = _step(child, sharers), re.escape(child.get("Subplan Name", ""))
        if not name:
            inputs.append(_as_input(node, child, step))
        elif child["Parent Relationship"] != "SubPlan" or re.search(rf"hashed {name}\b", own_text):
            once.append(PlanStep("InitPlan", rows=1, children=(step,), flow="keeps"))
        elif kind == "Aggregate" and re.search(_IN_AGGREGATE.format(name), own_text):  # for each row, not each group
            inputs[0] = PlanStep("Result", rows=inputs[0].rows, children=(inputs[0], replace(step, correlated=True)))
        else:
            repeated.append(replace(step, correlated=True))
    step = PlanStep(
        kind,
        table=TableKey(node["Schema"], node["Relation Name"]) if "Relation Name" in node else None,
        index=node.get("Index Name"),
        full_scan=kind == "Seq Scan" or (kind in ("Index Scan", "Index Only Scan") and "Index Cond" not in node),
        rows=node["Plan Rows"] * (sharers if _is_divided(node) else 1),
        children=(*inputs, *repeated),
        flow="waits" if node.get("Strategy") in ("Plain", "Hashed", "Mixed") else _FLOWS.get(kind, "streams"),
        filtered="Filter" in node,
    )
    # What is worked out once stands apart, so that a join does not take it for one of its inputs.
    return PlanStep("Result", rows=step.rows, children=(*once, step)) if once else step


def _as_input(node: Node, child: Node, step: PlanStep) -> PlanStep:
    if node["Node Type"] == "Limit" and node["Startup Cost"] > child["Startup Cost"]:
        # Only the costs show an OFFSET.
        taken = (node["Total Cost"] - child["Startup Cost"]) / max(child["Total Cost"] - child["Startup Cost"], 0.01)
        skipping = PlanStep("Offset", rows=(step.rows or 0) * min(taken, 1), children=(step,), flow="limits")
        return PlanStep("Offset", rows=node["Plan Rows"], children=(skipping,), flow="waits")
    is_test = node["Node Type"] == "Nested Loop" and node["Join Type"] in ("Semi", "Anti") and "Join Filter" not in node
    if is_test and child["Parent Relationship"] == "Inner":
        return PlanStep("First Match", rows=1, children=(step,), flow="limits")
    return step


def _is_divided(node: Node) -> bool:
    if "Workers Planned" in node or node["Node Type"] == "Aggregate":
        return False
    outer = (child for child in node.get("Plans", ()) if child["Parent Relationship"] == "Outer")
    return bool(node.get("Parallel Aware")) or any(map(_is_divided, outer))
