"""Finds the tables that a question needs."""
