"""The tools, and the one wrapper round them."""
