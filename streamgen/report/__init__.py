"""Results for people: in the terminal, as a page, as a table."""
