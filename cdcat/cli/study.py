"""`cdcat study`: run a grid of conditions from a TOML file."""

import argparse
import sys
from typing import Any

from cdcat._report.study import brief, is_study_report
from cdcat._util.disk import as_path
from cdcat.cli import version
from cdcat.cli._output import print_json, print_table, printable
from cdcat.study import Study
from cdcat.study._result import REPORT_FILE, require_absent


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY.toml", help="the banks, populations and designs")
    add_run_arguments(parser)


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", metavar="DIR", help="write tables and a report here; a second run resumes")
    add("--workers", type=int, metavar="N", help="cells to run at once (default: one per core)")
    add("--dask", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")


def run_options(args: argparse.Namespace) -> dict[str, Any]:
    return {"executor": args.dask, "workers": args.workers, "progress": sys.stderr.isatty()}


def print_where(out: str | None) -> None:
    if out:
        print(f"\nTables and report.html are in {printable(out)}")


def run(args: argparse.Namespace) -> None:
    study = Study.from_toml(args.study)
    report = None if args.out is None else as_path(args.out) / REPORT_FILE
    has_report = report is not None and is_study_report(report)  # which the run writes again
    if report and not has_report:
        require_absent(report)
    result = study.run(args.out, **run_options(args))
    if report and not has_report:
        result.write_report(report)
    summary = result.summary()
    if args.json:
        differences = result.differences().to_dict("records")
        tables = {"summary": summary.to_dict("records"), "differences": differences}
        print_json({"version": version(), "seed": study.seed, "study": result.record, **tables})
        return
    print(f"{version()}; seed {study.seed}; replications: {study.replications:,}\n")
    table = brief(result, summary, errors=False)
    table.insert(table.columns.get_loc("pccr") + 1, "pccr_se", summary["pccr_se"])
    print_table(table.to_dict("records"))
    print_where(args.out)
