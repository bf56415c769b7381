"""Structured requests, and the statements that they stand for."""
