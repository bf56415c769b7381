"""What a database holds: tables, keys, comments and routines."""
