"""The bank that comes with cdcat."""

from pathlib import Path

# Its guess and slip are illustrative: they were chosen, not estimated from anyone's answers.
ARITHMETIC = Path(__file__).with_name("arithmetic.csv")
