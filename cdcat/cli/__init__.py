"""The command line: parse, call, print."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from cdcat._ext.backend import backend, instruction_set
from cdcat._version import __version__
from cdcat.cli._flags import in_flags, with_codes_joined
from cdcat.cli._output import printable
from cdcat.errors import CdcatError

# Each command is a module here with add_arguments(parser) and run(args).
COMMANDS = {
    "simulate": "simulate adaptive tests on a bank, and compare designs",
    "replay": "run a design on recorded answers",
    "generate": "write a random bank, and answers to it",
    "study": "run a grid of conditions from a TOML file",
    "reproduce": "run the simulation study of a paper",
    "prepare": "score a raw export, and write a clean file of responses",
    "calibrate": "fit a bank to pilot responses",
    "check": "report what a bank can and cannot diagnose",
    "take": "sit a test in the terminal",
}


def main(argv: Sequence[str] | None = None) -> int:
    words, args = with_codes_joined(sys.argv[1:] if argv is None else argv), argparse.Namespace()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may not fit the output's code page
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            args = _parser(words[0] if words else None).parse_args(words)
            args.run(args)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # as in `| head`
        return 1
    except (CdcatError, OSError) as error:
        print(f"cdcat: error: {printable(in_flags(str(error), vars(args)))}", file=sys.stderr)
        return 1
    except MemoryError:
        print("cdcat: error: this job needs more memory than the machine has", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("cdcat: interrupted", file=sys.stderr)
        return 130
    return 0


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="cdcat", description="Adaptive cognitive diagnosis.")
    parser.add_argument("--version", action="version", version=version())
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:  # the others' imports would only slow the start
            module = import_module(f"cdcat.cli.{name}")
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="print JSON, for programs")
            command.set_defaults(run=module.run)
    return parser


def version() -> str:
    kernels = f"compiled, {instruction_set()}" if backend() == "compiled" else "running on NumPy"
    return f"cdcat {__version__} ({kernels})"


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"cdcat: warning: {printable(message)}", file=sys.stderr)
