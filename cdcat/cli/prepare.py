"""`cdcat prepare`: from a raw export to a clean file of responses."""

import argparse
from itertools import compress

from cdcat._util.options import some
from cdcat.cli import _reading
from cdcat.cli._output import print_json, print_table, printable
from cdcat.cli._paths import check_outputs
from cdcat.files import write_csv
from cdcat.files._q import attribute_names, load_q
from cdcat.files._responses import for_q, load_record
from cdcat.files._review import all_choices, doubts, summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("responses", help="an export, with a column per item or a row per answer")
    add("--out", metavar="FILE.csv", help="write the answers: 1, 0, a score, an option or a blank")
    add(
        "--q",
        metavar="FILE",
        help="a Q-matrix, which lists the items with any steps or options",
    )
    _reading.add_q_arguments(parser)
    _reading.add_response_arguments(parser)
    _reading.add_file_arguments(parser)


def run(args: argparse.Namespace) -> None:
    check_outputs([args.responses, args.key, args.q], [(args.out, ".csv")])
    source = _reading.open_source(args.responses, args)
    q = load_q(source.beside(args.q), args.attributes) if args.q else None
    record = load_record(for_q(_reading.request_for(source, args.items, args), q))
    if args.out:
        write_csv(record.to_table(), args.out)
    read, doubted = summary(record), doubts(record)
    left_out = [note.text for note in source.notes if note.text not in doubted]
    unanswered = list(compress(record.items, record.answers.per_item() == 0))
    choices = all_choices(record)
    attributes = [] if q is None else list(map(str, attribute_names(q) or q.columns))
    if args.json:
        labels = {"item_ids": list(record.items), "attributes": attributes, "choices": choices}
        labels["unanswered"] = unanswered
        print_json(read | labels | {"left_out": left_out, "doubts": doubted})
        return
    print_table([read])
    print(f"\nExaminees: {printable(some(record.examinees[:6].astype(str)))}")
    print(f"Items: {printable(some(record.items))}")
    if unanswered:
        print(f"Items with no column or no answers: {printable(some(unanswered, 20))}")
    if choices:
        print(f"Choices: {printable(some(choices, 12))}")
    if attributes:
        print(f"Attributes: {printable(', '.join(attributes))}")
    for heading, lines in (("Left out", left_out), ("Check the key", doubted)):
        if lines:
            print(f"\n{heading}:", *(f"  {printable(line)}" for line in lines), sep="\n")
    if not left_out:
        print("\nNothing was left out.")
    if not args.out:
        print("\nThe answers were not saved: add --out FILE.csv.")
