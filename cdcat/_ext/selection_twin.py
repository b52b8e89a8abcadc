"""The NumPy twin of `selection.pxi` and `exposure.pxi`."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from cdcat._ext import common
from cdcat._ext.common import (
    CAPPED,
    EXAMINEES,
    GONE,
    SET_ASIDE,
    TIE,
    VETOED,
    Counts,
    Floats,
    Index,
    Ints,
    Pick,
    Rule,
    Stop,
    Stream,
    uniform,
)
from cdcat._ext.posterior_twin import Lanes, tie_floor

Flags = NDArray[np.bool_]

SCORED_CELLS = 2**18  # how many scores to hold at once


def choose_items(lanes: Lanes, custom: Floats | None = None) -> Ints:
    items = np.full(len(lanes.keys), -1)
    lanes.dead_end = False
    for attempt in _attempts(lanes, custom):
        rows = np.flatnonzero(items < 0)
        items[rows] = attempt(rows)
        if items.min() >= 0:
            break
    return items


def _attempts(lanes: Lanes, custom: Floats | None) -> Iterator[Callable[[Ints], Ints]]:
    """Yield the ways to find an item, each for the tests that the earlier ones left without."""
    rule, step = lanes.rule, lanes.step
    if step < len(rule.start_items):
        yield partial(_first_open, lanes, rule.start_items[None], GONE | VETOED)
    reasons = (SET_ASIDE, CAPPED) if rule.accept_rate else (CAPPED,)
    bars = [GONE | VETOED | reason for reason in reasons]
    if step < len(rule.start_groups):
        in_group = lanes.tables.group_of == rule.start_groups[step]
        yield from (partial(_pick, lanes, custom, barred, in_group) for barred in bars)
    greedy = rule.pick == Pick.BEST and not rule.binary
    for barred in bars:
        if (rule.random_start and step == 0) or (greedy and rule.index_code == Index.RANDOM):
            tries = uniform(lanes.keys[:, None], Stream.TRY, step, np.arange(common.RANDOM_TRIES))
            yield partial(_first_open, lanes, (tries * lanes.closed.shape[1]).astype(int), barred)
            yield partial(_draw_open, lanes, barred)
        else:
            yield partial(_pick, lanes, custom, barred, None)
    if rule.cap:
        lanes.dead_end = True
        yield partial(_least_exposed, lanes)


def _first_open(lanes: Lanes, listed: Ints, barred: int, rows: Ints) -> Ints:
    listed = np.broadcast_to(listed, (len(lanes.keys), listed.shape[1]))[rows]
    is_open = (lanes.closed[rows[:, None], listed] & barred) == 0
    return np.where(is_open.any(axis=1), listed[np.arange(len(rows)), is_open.argmax(axis=1)], -1)


def _draw_open(lanes: Lanes, barred: int, rows: Ints) -> Ints:
    return _draw(lanes, rows, (lanes.closed[rows] & barred) == 0)


def _least_exposed(lanes: Lanes, rows: Ints) -> Ints:
    assert lanes.counts
    is_open = (lanes.closed[rows] & (GONE | VETOED)) == 0
    seen = np.where(is_open, lanes.counts.given, np.inf)
    return _draw(lanes, rows, is_open & (seen == seen.min(axis=1, keepdims=True)))


def _draw(lanes: Lanes, rows: Ints, candidates: Flags) -> Ints:
    owners, items = np.divmod(np.flatnonzero(candidates), candidates.shape[1])
    draws = uniform(lanes.keys[rows[owners]], Stream.DRAW, lanes.step, lanes.tables.slots[items])
    highest, chosen = np.full(len(rows), -1.0), np.full(len(rows), -1)
    np.maximum.at(highest, owners, draws)
    won = draws == highest[owners]
    chosen[owners[won]] = items[won]
    return chosen


def _pick(lanes: Lanes, custom: Floats | None, barred: int, pool: Flags | None, rows: Ints) -> Ints:
    rule, chosen = lanes.rule, np.full(len(lanes.keys), -1)
    is_scored = rule.pick != Pick.UNIFORM and rule.index_code not in (Index.RANDOM, Index.CUSTOM)
    references = lanes.references() if is_scored else np.zeros(len(lanes.keys), dtype=int)
    shares = _progress(lanes)[:, None]
    row_size = len(lanes.engine.owners if lanes.engine.dense_levels is None else lanes.closed[0])
    for block in _blocks(rows, references[rows], SCORED_CELLS // row_size + 1):
        closed = (lanes.closed[block] & barred) != 0
        if pool is not None:
            closed |= ~pool
        if rule.binary:
            closed = _close_unbalanced(lanes, block, closed, shares[block])
        if is_scored:
            scores = lanes.scores(block, references[block[0]])
        else:
            scores = np.ones(closed.shape) * (1 if custom is None else custom)
        with np.errstate(invalid="ignore"):  # a test with no open item has no finite score
            candidates = _apply_method(lanes, block, scores, closed, shares[block])
        chosen[block] = _draw(lanes, block, candidates & ~closed)
    return chosen[rows]


def _blocks(rows: Ints, references: Ints, size: int) -> Iterator[Ints]:
    order = np.argsort(references, kind="stable")
    for alike in np.split(rows[order], np.flatnonzero(np.diff(references[order])) + 1):
        yield from (alike[start : start + size] for start in range(0, len(alike), size))


def _progress(lanes: Lanes) -> Floats:
    rule = lanes.rule
    shares = np.full(len(lanes.keys), lanes.step / rule.max_items)
    flat = 0.5 if rule.stop == Stop.ATTRIBUTE else 1 / len(lanes.tables.profiles)
    if rule.stop != Stop.FIXED and rule.threshold > flat:
        shares = np.maximum(shares, (lanes.certainty() - flat) / (rule.threshold - flat))
    return np.where(shares > 1 - TIE, 1, shares)


def _close_unbalanced(lanes: Lanes, rows: Ints, closed: Flags, shares: Floats) -> Flags:
    rule, cells, masses = lanes.rule, lanes.tables.split_cells, lanes.masses[rows]
    if rule.n_strata:
        strata = np.minimum((shares * rule.n_strata + TIE).astype(int), rule.n_strata - 1)
        narrowed = closed | (rule.strata != strata)
        closed = np.where(narrowed.all(axis=1, keepdims=True), closed, narrowed)
    balance = np.minimum(masses[:, cells], masses[:, cells + 1])[:, lanes.tables.group_of]
    balance[closed] = -1
    return closed | (balance < tie_floor(balance.max(axis=1, keepdims=True)))


def _apply_method(lanes: Lanes, rows: Ints, scores: Floats, closed: Flags, shares: Floats) -> Flags:
    rule, counts = lanes.rule, lanes.counts

    def best() -> Floats:
        np.copyto(scores, -np.inf, where=closed)
        return scores.max(axis=1, keepdims=True)

    if rule.pick == Pick.UNIFORM:
        return ~closed
    if rule.n_best > 1:
        best()
        last = -min(rule.n_best, scores.shape[1])
        return scores >= tie_floor(np.partition(scores, last, axis=1)[:, [last]])
    if rule.pick == Pick.INTERVAL:
        top, bottom = best(), scores.min(axis=1, keepdims=True, where=~closed, initial=np.inf)
        return scores >= tie_floor(top) - (top - bottom) * (1 - shares) ** rule.beta * (1 + TIE)
    if rule.pick in (Pick.PROGRESSIVE, Pick.RESTRICTED):
        noise = uniform(lanes.keys[rows, None], Stream.NOISE, lanes.step, lanes.tables.slots)
        scores = (1 - shares) * best() * noise + rule.beta * shares * scores
    if counts and rule.pick == Pick.RESTRICTED:
        scores *= 1 - counts.given * (1 / (rule.cap * counts.totals[EXAMINEES]))
    if counts and rule.pick == Pick.PRICED:
        top, second = (values[rows, None] for values in lanes.two_largest())
        worth = (
            np.exp(common.DISCOUNT * (shares - 1)) / np.maximum(second / top, common.TINY) ** 0.25
        )
        price = counts.totals[common.PRICE] / (counts.totals[EXAMINEES] + common.WARM_UP)
        scores = worth * scores - price * counts.given
    return scores >= tie_floor(best())


def read_counts(lanes: Lanes) -> None:
    rule, counts = lanes.rule, lanes.counts
    if counts is None:
        return
    lanes.closed &= GONE | VETOED | SET_ASIDE
    if rule.cap:
        limit = math.ceil(rule.cap * counts.totals[EXAMINEES] - TIE)
        lanes.closed[0, counts.given >= limit] |= CAPPED
        for group in rule.start_groups if lanes.step >= len(rule.start_groups) else ():
            in_group = (lanes.tables.group_of == group) & ~rule.retired
            if (limit - counts.given[in_group]).clip(min=0).sum() <= math.ceil(1 / rule.cap):
                lanes.closed[0, in_group] |= CAPPED


def admit(lanes: Lanes, item: int) -> bool:
    rule, counts = lanes.rule, lanes.counts
    if not counts or not rule.accept_rate or lanes.closed[0, item] & SET_ASIDE:
        return True
    n_examinees = counts.totals[EXAMINEES]
    draw = uniform(lanes.keys, Stream.ACCEPT, 0, lanes.tables.slots[item])[0]
    passes = (lanes.step < len(rule.start_items) and item in rule.start_items) or bool(
        not lanes.closed[0, item] & CAPPED
        and counts.given[item] + TIE < rule.accept_rate * n_examinees
        and draw * counts.selections[item] < _lottery_target(rule, counts, item) * n_examinees
    )
    counts.selections[item] += 1
    if not passes:
        lanes.closed[0, item] |= SET_ASIDE
    return passes


def _lottery_target(rule: Rule, counts: Counts, item: int) -> float:
    others, n_given = counts.totals[EXAMINEES] - 1, counts.totals[common.ITEMS_GIVEN]
    overlap = 2 * counts.totals[common.SHARED_PAIRS] / max(1, n_given * others)
    if not rule.goal or overlap <= rule.goal + TIE:
        return rule.accept_rate
    length = rule.max_items if rule.stop == Stop.FIXED else max(1, n_given / others)
    even = min(rule.goal, length / np.count_nonzero(~rule.retired))
    exposure = counts.given[item] / counts.totals[EXAMINEES]
    if exposure <= even + TIE:
        return rule.accept_rate
    return even + (exposure - even) * ((rule.goal - even) / (overlap - even)) ** common.PULL


def count_item(lanes: Lanes, item: int) -> None:
    if lanes.counts is None:
        return
    given, _, totals = lanes.counts
    totals[common.ITEMS_GIVEN] += 1
    totals[common.SHARED_PAIRS] += given[item]
    totals[common.DEAD_ENDS] += lanes.dead_end
    if lanes.rule.pick == Pick.PRICED:
        _adjust_price(lanes.rule, lanes.counts, item)
    given[item] += 1


def _adjust_price(rule: Rule, counts: Counts, item: int) -> None:
    totals = counts.totals
    others, n_given = totals[EXAMINEES] - 1, totals[common.ITEMS_GIVEN]
    if others < 1:
        return
    length = rule.max_items if rule.stop == Stop.FIXED else max(1, n_given / others)
    even = min(1, length / np.count_nonzero(~rule.retired))
    goal = rule.goal or min(2 * even, (1 + even) / 2)
    overlap = 2 * totals[common.SHARED_PAIRS] / (n_given * others)
    miss = counts.given[item] / others - goal + 2 * (overlap - goal)
    miss /= max(min(goal - even, 1 - goal), 0.05 * goal)
    change = common.PRICE_GAIN * miss / (length * math.sqrt(others + common.WARM_UP))
    price = totals[common.PRICE] * (1 + change if change > 0 else 1 / (1 - change))
    totals[common.PRICE] = min(max(price, common.LEAST_PRICE), common.MOST_PRICE)
