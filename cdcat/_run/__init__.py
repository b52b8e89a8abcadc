"""Running a design: simulation and its results, the live test and its diagnosis."""
