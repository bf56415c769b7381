"""Packs: tools, resources and prompts that are declared in YAML."""
