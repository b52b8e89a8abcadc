"""Whatever is passed to a public callable or a command, the only error is a `CdcatError`."""

import copy
import inspect
import io
import pkgutil
import re
import sys
import traceback
from contextlib import suppress
from functools import reduce
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import samples
from api_reference import reference_names
from odd_values import PLANTED, TOML_VALUES, VALUES, WORDS, spoiled, write_odd_files

import cdcat
from cdcat import cli
from cdcat.parts import Part
from cdcat.store._exam import Exam
from cdcat.study._conditions import Grid

pytestmark = pytest.mark.filterwarnings("ignore::cdcat.CdcatWarning")

PACKAGE = cdcat.__path__[0]
RETURNED = {"Exam": Exam, "study.Grid": Grid}  # public classes that no module exports
# Text in these is the address of a server, and no test may call one that it did not start.
ADDRESSES = {"executor", "url", "dask"}


class Accepted(BaseException):
    """Ends a long job once its checks have passed."""


def exported():
    """Yield the public functions and classes by name, those of `cdcat` itself first."""
    paths = [module.name for module in pkgutil.walk_packages(cdcat.__path__, "cdcat.")]
    for path in ["cdcat", *paths]:
        if "._" not in path and not path.startswith("cdcat.cli"):
            module = import_module(path)
            own = [name for name, value in vars(module).items() if is_own(name, value, path)]
            for name in getattr(module, "__all__", own):
                yield f"{path}.{name}".removeprefix("cdcat."), getattr(module, name)
    yield from RETURNED.items()


def is_own(name, value, module):
    return not name.startswith("_") and getattr(value, "__module__", None) == module


def public_callables():
    """Return everything public that takes an argument, by its shortest name."""
    found = {}
    for name, value in exported():
        is_error = inspect.isclass(value) and issubclass(value, BaseException)
        if callable(value) and not is_error and value not in found.values():
            found[name] = value
    for name, kind in list(found.items()):
        if inspect.isclass(kind) and issubclass(kind, Part):
            continue  # only the engine calls a part's methods
        for member, value in inspect.getmembers(kind, callable) if inspect.isclass(kind) else ():
            is_method = inspect.isfunction(value) or inspect.ismethod(value)
            if is_method and not member.startswith("_") and value.__module__.startswith("cdcat"):
                found[f"{name}.{member}"] = value
    return {name: value for name, value in found.items() if parameters(value)}


def parameters(function):
    found = inspect.signature(function).parameters
    return {name: parameter for name, parameter in found.items() if name != "self"}


PUBLIC = public_callables()


@pytest.fixture
def store(tmp_path, monkeypatch):
    """Work in a folder that holds the sample files and the odd ones, and a store."""
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    samples.write_sample_files()
    write_odd_files()
    with cdcat.Store("exams.db") as opened:
        yield opened


def cut_short(name, monkeypatch):
    """Leave out the slow work that follows the checks, which has tests of its own."""

    def accept(*_, **__):
        raise Accepted

    if name.endswith("reproduce"):
        monkeypatch.setattr("cdcat.study._cells.simulate", accept)
    elif name == "study.StudyResult.write_report":
        monkeypatch.setattr("cdcat.study.Section.svg", None)


def require_no_crash(call, inputs, allowed=()):
    """Make every call, then list all that raised another error than those allowed."""
    crashes = []
    for given in inputs:
        try:
            call(given)
        except allowed:
            pass
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            *_, last = frames[0], *(one for one in frames if one.filename.startswith(PACKAGE))
            place = f"{last.filename.removeprefix(PACKAGE)}:{last.lineno}"
            line = f"{place} {type(error).__name__}: {error!s:.120} <- {given!a:.150}"
            crashes.append(" ".join(line.split()))
    assert not crashes, "\n".join(crashes)


def test_every_public_callable_and_command_has_a_sample():
    internal = {name for name in samples.INTERNAL if "(" not in name}
    assert set(samples.CALLS) == set(PUBLIC) - internal
    assert set(samples.COMMANDS) == set(cli.COMMANDS)
    for name in reference_names():
        value = reduce(getattr, name.split("."), cdcat)
        if inspect.isfunction(value) or inspect.ismethod(value):
            assert not parameters(value) or value in PUBLIC.values(), name


def sample_calls():
    for name, calls in samples.CALLS.items():
        for valid in calls if isinstance(calls, list) else [calls]:
            yield pytest.param(name, valid, id=name)


def odd_arguments(name, valid):
    """Yield the sample's arguments, each in turn replaced by an odd value or spoiled by one."""
    random = np.random.default_rng(1)
    signature = parameters(PUBLIC[name]).values()
    named = [one.name for one in signature if one.kind is not one.VAR_KEYWORD]
    for keyword in dict.fromkeys([*named, *valid]):
        if f"{name}({keyword})" in samples.INTERNAL:
            continue
        for value in VALUES:
            if not (keyword in ADDRESSES and isinstance(value, str | bytes)):
                yield {keyword: copy.deepcopy(value)}
        for value in PLANTED:
            yield from ({keyword: one} for one in spoiled(valid.get(keyword), value, random))
    if len(named) < len(signature):
        yield {"no_such_option": 1}


@pytest.mark.parametrize(("name", "valid"), list(sample_calls()))
def test_a_callable_works_or_raises_a_cdcat_error(name, valid, store, monkeypatch):
    def call(change):
        function, arguments = PUBLIC[name], valid | change
        is_method = "self" in inspect.signature(function).parameters
        instance = [samples.INSTANCES[name.rpartition(".")[0]](store)] if is_method else []
        positional = [
            arguments.pop(keyword)
            for keyword, parameter in parameters(function).items()
            if parameter.kind is parameter.POSITIONAL_ONLY
        ]
        try:
            with suppress(Accepted):
                samples.use(function(*instance, *positional, **arguments))
        finally:
            plt.close("all")

    cut_short(name, monkeypatch)
    call({})
    require_no_crash(call, odd_arguments(name, valid), allowed=cdcat.CdcatError)


def odd_lines(command):
    """Yield the sample's words, with an odd word for each argument and each option in turn."""
    valid = samples.COMMANDS[command].split()
    (commands,) = cli._parser(command)._subparsers._group_actions
    actions = commands.choices[command]._actions
    n_positional = next((at for at, word in enumerate(valid) if word.startswith("-")), len(valid))
    for word in WORDS:
        for position in range(n_positional):
            yield [*valid[:position], word, *valid[position + 1 :]]
        for action in actions:
            if action.option_strings and action.nargs != 0 and action.dest not in ADDRESSES:
                option = action.option_strings[-1]
                given = [option, word, word] if action.nargs == 2 else [f"{option}={word}"]
                yield [*valid, *given]


@pytest.fixture
def run(store, monkeypatch):
    """Run a command and return its status; if that is not 0, it must have said why."""

    def call(words):
        monkeypatch.setattr(sys, "stdin", io.StringIO("1\n" * 10))
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
        monkeypatch.setattr(sys, "stderr", errors := io.StringIO())
        try:
            status = cli.main(words)
        except SystemExit as usage:
            status = usage.code
        except Accepted:
            status = 0
        assert status == 0 or "error: " in errors.getvalue()
        assert "more memory" not in errors.getvalue()  # a limit should have refused the job
        return status

    return call


@pytest.mark.parametrize("command", samples.COMMANDS)
def test_a_command_works_or_prints_a_message(command, run, monkeypatch):
    cut_short(command, monkeypatch)
    assert run([command, *samples.COMMANDS[command].split()]) == 0
    require_no_crash(lambda words: run([command, *words]), odd_lines(command))


@pytest.mark.parametrize(("line", "text"), samples.OPTION_FILES.items(), ids=lambda text: text[:8])
def test_a_file_of_options_works_or_gets_a_message(line, text, run):
    def run_with(change):
        Path("options.toml").write_text(text.replace(*change, 1))
        return run([*line.split(), "options.toml"])

    assert run_with(("", "")) == 0
    settings = re.findall(r"^((.+?) = .+)$", text, re.MULTILINE)
    changes = [(old, f"{key} = {value}") for old, key in settings for value in TOML_VALUES]
    require_no_crash(run_with, changes)
