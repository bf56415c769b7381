"""Exact values, and the forms in which they are returned."""
