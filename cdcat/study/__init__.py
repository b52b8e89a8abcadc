"""Simulation studies: banks × populations × designs × replications."""

from cdcat._report.page import Section, write_report
from cdcat.study._conditions import vary
from cdcat.study._details import DETAILS
from cdcat.study._population import Population
from cdcat.study._result import StudyResult
from cdcat.study._study import Study

__all__ = [
    "DETAILS",
    "Population",
    "Section",
    "Study",
    "StudyResult",
    "vary",
    "write_report",
]
