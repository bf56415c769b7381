"""Ending a task that may be running a query."""

import asyncio
from typing import Any


def cancel_once(task: asyncio.Task[Any]) -> None:
    """A second cancellation would interrupt the engine while it stops the query."""
    if not task.cancelling():
        task.cancel()
