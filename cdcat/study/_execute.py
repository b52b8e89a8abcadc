"""Run cells here or on an executor, a few at a time, and hand back their outcomes in order."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import contextmanager
from functools import partial
from queue import SimpleQueue
from threading import Event

from cdcat._design.design import Design
from cdcat._util.options import shown, thread_count
from cdcat.errors import CdcatError
from cdcat.study._cells import Cell, Outcome, run_cell

# A saved outcome, or a cell to run; and the key to save it under.
Job = tuple[Outcome | Cell, str]
Save = Callable[[str, Outcome], None]


@contextmanager
def executing(
    executor: Executor | str | None, workers: int | None, own_designs: list[Design]
) -> Iterator[tuple[Executor | None, int]]:
    """Yield the executor, or None to run in this thread, and how many cells it runs at once."""
    n_workers = thread_count(workers)
    if isinstance(executor, str):
        with _dask(executor) as (cluster, n_threads):
            yield cluster, workers or max(n_threads, n_workers)
    elif isinstance(executor, Executor):
        if isinstance(executor, ProcessPoolExecutor):
            _require_picklable(own_designs)
        yield executor, n_workers
    elif executor is not None:
        raise CdcatError(f"executor must be an Executor or a Dask address, not {shown(executor)}")
    elif n_workers == 1 or own_designs:  # a user's code may not be safe in threads
        yield None, 1
    else:
        with ThreadPoolExecutor(n_workers) as pool:
            yield pool, n_workers


def outcomes(
    jobs: Iterable[Job], executor: Executor | None, n_workers: int, save: Save
) -> Iterator[Outcome]:
    """Yield each job's outcome in order, so that sums do not depend on who finished first."""
    running: dict[Future[Outcome], tuple[int, str]] = {}
    finished: SimpleQueue[Future[Outcome]] = SimpleQueue()
    ready: dict[int, Outcome] = {}
    n_yielded, abandoned = 0, Event()
    run = (
        partial(run_cell, abandoned=abandoned)
        if isinstance(executor, ThreadPoolExecutor)
        else run_cell
    )

    def collect(n_left: int) -> Iterator[Outcome]:
        nonlocal n_yielded
        while len(running) > n_left or not finished.empty():
            future = finished.get()
            place, key = running.pop(future)
            ready[place] = future.result()
            save(key, ready[place])
        while n_yielded in ready:
            n_yielded += 1
            yield ready.pop(n_yielded - 1)

    try:
        for place, (job, key) in enumerate(jobs):
            if isinstance(job, Outcome):
                ready[place] = job
            elif executor is None:
                ready[place] = run_cell(job)
                save(key, ready[place])
            else:
                future = _submitted(executor, run, job)
                running[future] = place, key
                future.add_done_callback(finished.put)
            yield from collect(2 * n_workers)
        while running:
            yield from collect(len(running) - 1)
    except BrokenExecutor as error:
        raise CdcatError(f"the study lost its workers: {error}") from None
    except CancelledError:
        raise CdcatError("the study lost its workers or their scheduler") from None
    finally:
        abandoned.set()
        for future in running:
            future.cancel()


def _submitted(executor: Executor, run: Callable[[Cell], Outcome], cell: Cell) -> Future[Outcome]:
    try:
        return executor.submit(run, cell)
    except Exception as error:  # executors share no class for "shut down" or "cannot be sent"
        raise CdcatError(f"cannot send {cell.name} to the workers: {error}") from error


@contextmanager
def _dask(address: str) -> Iterator[tuple[Executor, int]]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise CdcatError("a Dask cluster needs the package distributed: install it") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CdcatError(f"cannot reach a Dask scheduler at {address!r}: {error}") from None
    with client:
        try:
            yield client.get_executor(pure=False), sum(client.nthreads().values())
        except KilledWorker as error:
            raise CdcatError(f"a cell ends every worker that runs it: {error}") from None


def _require_picklable(designs: list[Design]) -> None:
    try:
        pickle.dumps(designs)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise CdcatError(
            f"your own part of a design cannot be sent to other processes ({error}); "
            "define it with def or class at the top level of a module"
        ) from None
