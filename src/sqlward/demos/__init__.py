"""Sample databases."""
