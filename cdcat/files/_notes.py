"""What a reader left out, for the person whose file it is."""

import warnings
from typing import NamedTuple

from cdcat.errors import CdcatWarning


class Note(NamedTuple):
    text: str
    is_warning: bool  # what was left out could have been an examinee, an item or an answer


class Notes(list[Note]):
    def add(self, text: str, is_warning: bool = False) -> None:
        self.append(Note(text, is_warning))

    def warn(self, are_listed: bool = False) -> None:
        """Warn, as if from the caller of the function that calls this.

        Unless the result lists what was left out, a warning is the only way to tell of any note.
        """
        for note in self:
            if note.is_warning or not are_listed:
                warnings.warn(note.text, CdcatWarning, stacklevel=3)
