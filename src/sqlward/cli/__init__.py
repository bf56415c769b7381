"""The `sqlward` command. Each subcommand is the function of its name in the module of its name, imported when run."""

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from sqlward import __version__
from sqlward.errors import Refusal

if TYPE_CHECKING:
    from cyclopts import App

COMMANDS = {
    "demo": "Build sample data, and show sqlward at work on it.",
    "connect": "Print the settings that connect an assistant to a database.",
    "serve": "Serve databases over MCP, on stdio or HTTP.",
    "call": "Run one tool, as an assistant would.",
    "ask": "Ask a question in plain language, through a language model.",
    "export": "Stream a whole result to CSV or JSON Lines.",
    "init": "Draft a config for a database, with likely sensitive columns marked.",
    "approve": "Apply a change that waits for a person, or list those that do.",
    "journal": "Make the journal that changes need, or prune it.",
    "advise": "Print the indexes that would serve what has been slow or refused.",
    "check": "Try a config against its databases, and audit the deployment.",
    "embed": "Build or update the indexes for search by meaning.",
    "schema": "Print the JSON Schema of packs or of the config, for an editor.",
}

_REFUSED, _BAD_USAGE, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141
_OBJECTS_OF_A_START = 200_000  # imports make no garbage worth a search


def build_app() -> App:
    from cyclopts import App, Parameter

    app = App(
        name="sqlward",
        help="Safe, fast access to real databases for AI assistants.",
        version=__version__,
        help_format="rich",
        default_parameter=Parameter(negative=()),
        result_action="return_int_as_exit_code_else_zero",
        suppress_keyboard_interrupt=False,
    )
    for place, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"sqlward.cli.{name}:{name}", name=name, help=summary, sort_key=place)
    return app


def main() -> NoReturn:
    gc.set_threshold(_OBJECTS_OF_A_START)
    try:
        status = _run(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:
        status = _PIPE_CLOSED
    except Refusal as refusal:
        status = _fail(refusal.message, refusal.hint)
    except OSError as error:
        status = _fail(f"{error.filename or 'Input or output failed'}: {error.strerror or type(error).__name__}.")
    except Exception as error:
        if os.environ.get("SQLWARD_DEBUG"):
            raise
        # Its text could hold a password or a query's values.
        status = _fail(f"Unexpected {type(error).__name__}.", "Run it again with SQLWARD_DEBUG=1 to see the cause.")
    _drop_unwritable_output()
    gc.freeze()  # or Python searches every object for garbage on its way out
    sys.exit(status)


def _run(arguments: Sequence[str]) -> int:
    from cyclopts import CycloptsError

    try:
        return int(build_app()(arguments, print_error=False, exit_on_error=False))
    except CycloptsError as error:
        from sqlward.config.addresses import without_secrets

        error.verbose = False
        message = str(error)
        if any(without_secrets(argument.removeprefix("--db="), str)[1] for argument in arguments):
            message = "The arguments do not fit the command. They hold a password, so they are not repeated here."
        command = f"{arguments[0]} " if arguments and arguments[0] in COMMANDS else ""
        _fail(message, f"See `sqlward {command}--help`.")
        return _BAD_USAGE


def _fail(message: str, hint: str = "") -> int:
    from sqlward.cli.terminal import say

    with suppress(OSError):
        say(f"sqlward: {message}\n{hint}".rstrip())
    return _REFUSED


def _drop_unwritable_output() -> None:
    """Python would try it again on its way out, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
