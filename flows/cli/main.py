"""The `recs` command: parses a command's options, runs it, and turns errors into exit codes."""

import argparse
import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from dataclasses import Field
from functools import cache
from typing import Any, NoReturn

import recs
from flows.cli import commands
from flows.cli.config import DEFAULT_FILE, configured
from flows.declaration import (
    build,
    choices,
    is_list,
    kind,
    options_of,
    require_known,
    spelling,
    split,
)
from flows.errors import Refused, is_full_disk
from flows.options import Common
from flows.signals import stop_never_lost
from flows.terminal import say
from recs.data.reading.options import ReadOptions
from recs.data.sql import redacted
from recs.errors import RecsError, raise_interrupt

FAILED, MISTAKE, REFUSED, INTERRUPTED = 1, 2, 3, 130
CONFIG_HELP = f"A file that can hold every option (default: {DEFAULT_FILE}, if there is one)"


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        _run(list(sys.argv[1:] if arguments is None else arguments))
    except Refused as refusal:
        say(f"recs: {refusal}")
        return REFUSED
    except RecsError as error:
        say(f"recs: {error}")
        return MISTAKE
    except KeyboardInterrupt:
        say("recs: Stopped.")
        return INTERRUPTED
    except BrokenPipeError:  # as in `recs models | head -1`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except Exception as error:
        if not is_full_disk(error):
            raise
        say("recs: The disk is full. Free some space, as with `recs prune`, and run this again.")
        return FAILED
    return 0


def _run(arguments: list[str]) -> None:
    if len(arguments) == 2 and arguments[0] == "help":
        arguments = [arguments[1], "--help"]
    if not arguments or arguments[0] in ("-h", "--help", "help"):
        print(_overview())
        return
    if arguments[0] == "--version":
        print(f"recs {recs.__version__}")
        return
    name, *arguments = arguments
    if name.startswith("-"):
        raise RecsError("Put the command first, as in `recs models --home DIR`.")
    require_known([name], commands.COMMANDS, "command")
    command = commands.load(name)
    given = _parsed(name, arguments)
    options = build(command.Options, configured(name, given.pop("config", None)) | given)
    if options.threads:
        os.environ["RECS_THREADS"] = str(options.threads)  # child processes follow it too
    _prepare_process()
    try:
        with stop_never_lost():
            command.run(options)
    except SystemError as error:
        raise_interrupt(error)
        raise


class _Saying(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@cache
def _prepare_process() -> None:
    # By default, a third of a short command goes to collecting among what its imports made.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    compiling = logging.getLogger("recs.kernels")
    compiling.handlers, compiling.propagate = [_Saying()], False
    compiling.setLevel(logging.INFO)


def _overview() -> str:
    lines = [f"  {name:<11}{summary}" for name, summary in commands.COMMANDS.items()]
    return "\n".join(
        [
            "usage: recs COMMAND [options]\n",
            "Turn a log of who touched which item into a tuned, served recommender.\n",
            *lines,
            "\nStart with `recs demo`. `recs COMMAND --help` lists a command's options.",
        ]
    )


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise RecsError(f"{message}. See `{self.prog} --help`.")


def _parsed(name: str, arguments: list[str]) -> dict[str, Any]:
    """The options given on the command line, still as text."""
    command = commands.load(name)
    parser = _Parser(
        prog=f"recs {name}",
        description=command.__doc__,
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    reading = parser.add_argument_group("reading the log")
    common = parser.add_argument_group("every command")
    groups = dict.fromkeys(options_of(ReadOptions), reading)
    groups |= dict.fromkeys(options_of(Common), common)
    declared = [entry for entry in options_of(command.Options) if entry.metadata.get("flag", True)]
    for entry in declared:
        _add(groups.get(entry, parser), entry)
    common.add_argument("--config", metavar="FILE", help=CONFIG_HELP)
    positionals = [spelling(entry) for entry in declared if entry.metadata.get("positional")]
    parser.usage = " ".join([parser.prog, *positionals, "[options]"])

    given, extra = parser.parse_known_args(arguments)
    flags = [word.partition("=")[0] for word in extra if word.startswith("-")]
    require_known(flags, ["--config", *map(spelling, declared)], "option", f" in `recs {name}`")
    if extra:
        mend = "Put its option's name before it, or quote a glob or a text with spaces"
        parser.error(f"{redacted(extra[0])!r} is one argument too many. {mend}")
    return vars(given)


def _add(group: Any, entry: Field[Any]) -> None:
    text = entry.metadata["help"].replace("%", "%%")
    if entry.default not in (None, ()) and kind(entry) is not bool:
        text += f" (default: {entry.default})"
    metavar = entry.metadata.get("metavar") or "|".join(choices(entry)) or None
    if entry.metadata.get("positional"):
        group.add_argument(entry.name, nargs="?", metavar=spelling(entry), help=text)
    elif kind(entry) is bool:
        group.add_argument(spelling(entry), action=argparse.BooleanOptionalAction, help=text)
    elif is_list(entry):
        group.add_argument(spelling(entry), action="extend", type=split, metavar=metavar, help=text)
    else:
        group.add_argument(spelling(entry), metavar=metavar, help=text)
