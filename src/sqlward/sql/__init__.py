"""Reading SQL: tokens, syntax trees, names, and edits to the original text."""
