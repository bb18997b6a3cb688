"""Which scheduler leads a world, and what it does during its term."""
