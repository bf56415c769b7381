"""Throwaway servers and sample data for the tests."""
