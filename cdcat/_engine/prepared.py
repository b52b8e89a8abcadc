"""A design on a bank, checked and made ready for the kernels."""

from typing import Any

from cdcat._bank.bank import ItemBank, require_bank
from cdcat._design.design import Design, require_design
from cdcat._design.naming import is_compiled
from cdcat._engine.blueprint import Blueprint
from cdcat._engine.rule import prepare_rule, with_lottery_cap
from cdcat._engine.tables import floored_prior, prepare_tables
from cdcat._ext import engine_twin
from cdcat._ext.backend import kernels
from cdcat._ext.common import LANES, EstimatorCode, IndexCode, Pick, StopCode
from cdcat.exposure import SympsonHetter
from cdcat.parts import Part, Stop

KEPT_DESIGNS = 32
LANE_BYTES = 2**22  # side by side pays only while the lanes' work stays in the processor's cache


class Prepared:
    """What tests and threads share. It holds no part, so it serves any that the kernels see alike.

    Attributes
    ----------
    has_kernels : bool
        Whether the back end is the compiled one.
    chooses_in_kernel : bool
        Whether the kernels choose the items, given the index's scores.
    is_compiled : bool
        Whether the kernels do the work of every part, so that they can run whole tests.
    """

    def __init__(self, bank: ItemBank, design: Design, module: Any) -> None:
        self.kernels = module
        rule = prepare_rule(bank, design)
        self.blueprint = Blueprint(bank, design.constraints, rule) if design.constraints else None
        self.rule = rule = with_lottery_cap(rule, design)
        self.tables = prepare_tables(bank, rule.index_code, rule.binary)
        self.prior = bank.derived("prior", lambda: floored_prior(bank.prior))
        self.engine = module.Engine(self.tables, rule)

        self.has_kernels = module is not engine_twin
        stop = design.stop
        knows_progress = stop is None or is_compiled(stop) or type(stop).progress is Stop.progress
        if design.exposure is None:  # `pick` is the quicker way to the best of given scores
            self.chooses_in_kernel = rule.index_code != IndexCode.CUSTOM or rule.cap > 0
        else:
            self.chooses_in_kernel = rule.pick != Pick.CUSTOM and knows_progress
        self.chooses_in_kernel &= self.has_kernels
        self.is_compiled = (
            self.chooses_in_kernel
            and rule.index_code != IndexCode.CUSTOM
            and rule.stop != StopCode.CUSTOM
            and rule.estimator != EstimatorCode.CUSTOM
        )

    def side_by_side(self, n_tests: int) -> bool:
        """Return whether the kernels should work on LANES tests at once."""
        return n_tests >= LANES // 2 and self.tables.plan.compiled_size * LANES * 8 <= LANE_BYTES


def prepare(bank: ItemBank, design: Design) -> Prepared:
    kept: dict[Any, Prepared] = require_bank(bank).derived("designs", dict)
    module = kernels("engine")
    key = (module, *map(_as_kernels_see_it, vars(require_design(design)).values()))
    prepared = kept.get(key)
    if prepared is None or not prepared.is_compiled:
        for part in design.parts:
            if part is not None:
                part.check_bank(bank)
    if prepared is None:
        if len(kept) >= KEPT_DESIGNS:
            kept.clear()
        prepared = kept[key] = Prepared(bank, design, module)
    return prepared


def _as_kernels_see_it(option: object) -> object:
    """Return a key for an option. A user's part may not be hashable; few of its settings matter."""
    if option is None or type(option) in (str, int, tuple):
        return option
    if callable(option) or (isinstance(option, Part) and not is_compiled(option)):
        rate = option.rate if isinstance(option, SympsonHetter) else None
        return type(option), bool(getattr(option, "random_start", False)), rate
    return option
