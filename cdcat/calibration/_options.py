"""A multiple-choice item under calibration: its groups, its start, and the way back to a bank."""

from functools import cached_property

import numpy as np

from cdcat._bank.answers import Options, group_of, option_groups
from cdcat._bank.models import Floats
from cdcat._bank.profiles import reduced_profiles
from cdcat.calibration._breakdown import Breakdown, answer_chances, passing_chances

OWN_OPTION = 0.8  # EM starts with each group this likely to choose an option coded as it is


class Groups:
    """The groups of one item that a permitted profile is in. They are the cells of all its steps.

    Attributes
    ----------
    reached : ndarray
        Each group's q-vector as a reduced profile, in ascending order.
    cells : ndarray
        Each permitted profile's position in `reached`.
    key : int or None
        The position of the key's group, unless other options take all of its profiles.
    """

    def __init__(self, breakdown: Breakdown, item: int) -> None:
        self._scale, self._coding = scale, coding = breakdown.rows[item]
        self._path, required = breakdown.paths[item], int(breakdown.layout.masks[item])
        groups = option_groups(scale, coding)
        self._ranked = reduced_profiles(np.array(groups), required)
        own = self._ranked[group_of(groups, breakdown.layout.space.masks)]
        self.reached, self.cells = np.unique(own, return_inverse=True)
        by_code = np.array([coding[scale.listed.index(label)] for label in scale.labels])
        self._is_own = reduced_profiles(by_code, required)[:, None] == self.reached
        self.key = int(self._is_own[-1].argmax()) if self._is_own[-1].any() else None
        self.credit = np.bitwise_count(by_code) / required.bit_count()  # what each option shows

    @cached_property
    def start(self) -> Floats:
        """The chances that the coding suggests, as steps by groups."""
        is_own = self._is_own | (self.reached == 0)  # with no coded option in reach, people guess
        chances = (1 - OWN_OPTION) / len(is_own) + OWN_OPTION * is_own / is_own.sum(axis=0)
        return passing_chances(self._path, chances)

    def item(self, passing: Floats) -> Options:
        """Return the bank's item. A group that no profile is in answers as the guessers do."""
        positions = {group: position for position, group in enumerate(self.reached.tolist())}
        columns = [positions.get(group, 0) for group in self._ranked.tolist()]
        return Options(self._scale, self._coding, answer_chances(self._path, passing)[:, columns])
