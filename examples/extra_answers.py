"""What do partial credit and coded distractors gain over scoring right or wrong?

Each bank is compared with its own `right_or_wrong()`, on the same examinees, who earn full credit
on the same items. With --indices, GDI, MI and MPWKL are compared on the bank instead. The banks
are generated, unless you give your own, whose parameters are then taken to be true.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd

import cdcat
from cdcat.generate import random_bank

MIXED = ["dina", "gdina", "sequential", "mcdina"]
GENERATED = {
    "3 scores": {"model": "sequential", "n_answers": 3},
    "4 scores": {"model": "sequential"},
    "4 scores, poor items": {"model": "sequential", "quality": "LD-HV"},
    "4 options": {"model": "mcdina"},
    "4 options, poor items": {"model": "mcdina", "quality": "LD-HV"},
    "4 options, none coded": {"model": "mcdina", "max_required": 1},
    "mixed": {"model": MIXED},
    "mixed, poor items": {"model": MIXED, "quality": "LD-HV"},
}
INDICES = ("gdi", "mi", "mpwkl")
THRESHOLD, LONGEST = 0.9, 30


def errors_by_length(bank, longest, examinees, seed, index):
    """Return the percentage of wrong profiles after 0, 1, ... items."""
    result = cdcat.simulate(bank, cdcat.Design(max_items=longest, index=index), examinees, seed)
    return 100 * (1 - np.r_[bank.prior.max(), result.accuracy_by_length()["pccr"]])


def length_for(errors, wanted):
    """Return where a curve of errors first falls to `wanted`, between whole lengths too."""
    if errors.min() > wanted:
        return np.nan
    end = np.argmax(errors <= wanted)
    return end and end - (wanted - errors[end]) / (errors[end - 1] - errors[end])


def compare_scoring(banks_by_name, lengths, examinees, index):
    for name, banks in banks_by_name.items():
        curves = []
        for seed, bank in enumerate(banks):
            # Where the answers add nothing, chance alone may call for a slightly longer test.
            longest = min(len(bank.in_service()), max(lengths) + 2)
            both = bank.right_or_wrong(), bank
            curves.append([errors_by_length(one, longest, examinees, seed, index) for one in both])
        binary, full = np.mean(curves, axis=0)
        errors = pd.DataFrame([one - other for one, other in curves]).sem()
        for length in (length for length in lengths if length <= longest):
            yield {
                "bank": name,
                "items": length,
                "% wrong, right or wrong": binary[length],
                "% wrong, all answers": full[length],
                "SE of difference": errors[length],
                "items for equal accuracy": length_for(full, binary[length]),
            }


def index_runs(bank, lengths, examinees, seed):
    """Yield the test, the measure, the index and the value."""
    size, stop = len(bank.in_service()), cdcat.ProfileThreshold(THRESHOLD)
    for index in INDICES:
        errors = errors_by_length(bank, min(size, max(lengths)), examinees, seed, index)
        for length in (length for length in lengths if length <= size):
            yield f"{length} items", "% right", index, 100 - errors[length]
        design = cdcat.Design(max_items=min(size, LONGEST), index=index, stop=stop)
        summary = cdcat.simulate(bank, design, examinees, seed).summary()
        yield f"stop at {THRESHOLD}", "% right", index, 100 * summary["pccr"]
        yield f"stop at {THRESHOLD}", "length", index, summary["mean_length"]


def compare_indices(banks_by_name, lengths, examinees):
    for name, banks in banks_by_name.items():
        runs = {}
        for seed, bank in enumerate(banks):
            for test, measure, index, value in index_runs(bank, lengths, examinees, seed):
                runs.setdefault((test, measure), {}).setdefault(index, []).append(value)
        for (test, measure), by_index in runs.items():
            values = pd.DataFrame(by_index)
            gap = values["gdi"] - values["mi"]
            gaps = {"gdi minus mi": gap.mean(), "SE": gap.sem()}
            yield {"bank": name, "test": test, "measure": measure, **values.mean(), **gaps}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--bank", action="append", default=[], metavar="FILE", help="a bank of your own")
    add("--pilot", action="append", default=[], nargs=2, metavar=("RESPONSES", "Q"), help="to fit")
    add("--index", default="mi", help="the index under both ways of scoring")
    add("--indices", action="store_true", help="compare the indices")
    add("--lengths", type=int, nargs="+", default=[5, 10])
    add("--replications", type=int, default=2, help="each has new examinees and generated banks")
    add("--examinees", type=int, default=500)
    args = parser.parse_args()

    own = {path: cdcat.read_bank(path) for path in args.bank}
    own |= {path: cdcat.calibrate(path, q).bank for path, q in args.pilot}
    banks = {name: [bank] * args.replications for name, bank in own.items()} or {
        name: [random_bank(300, 5, seed=seed, **options) for seed in range(args.replications)]
        for name, options in GENERATED.items()
    }
    compare = compare_indices if args.indices else partial(compare_scoring, index=args.index)
    table = pd.DataFrame(compare(banks, args.lengths, args.examinees))
    print(table.round(2).to_string(index=False, na_rep="-"))


if __name__ == "__main__":
    main()
