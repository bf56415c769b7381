"""Search by meaning over the text columns of a table."""
