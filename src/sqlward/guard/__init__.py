"""What a statement may do."""
