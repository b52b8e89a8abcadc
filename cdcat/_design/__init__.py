"""`Design`, and the parts of it that have no public module of their own."""
