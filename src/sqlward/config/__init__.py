"""Typed models of sqlward.yaml, and loading them."""
