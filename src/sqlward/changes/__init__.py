"""Governed writes: previews, confirmation, the journal and undo."""
