"""Audit, limits and everything else that keeps a database well."""
