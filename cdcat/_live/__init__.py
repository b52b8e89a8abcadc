"""The parts of a live test: what it starts from, and its saved form."""
