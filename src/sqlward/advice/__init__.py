"""What helps a model to get its SQL right: schema search, hints on errors, notes on answers, and index advice."""
