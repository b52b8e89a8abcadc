"""HTML pages: the page itself, and what each kind of report shows."""
