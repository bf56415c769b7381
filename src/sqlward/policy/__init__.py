"""What a caller may see: roles, row rules and masks."""
