"""One small interface, and one package for each database engine."""
