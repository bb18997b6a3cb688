"""What a world refuses at once, rather than slowly."""

MOST_FILE_BYTES = 64 * 2**20
MOST_SHIPS = 10_000_000
MOST_SHARDS = 1_024
MOST_ORDERS = 1_000
"""Queued on one ship."""
MOST_RULES = 100
"""On one ship."""
LONGEST_RUN = 100 * 365.25 * 86_400.0
SHORTEST_TICK, LONGEST_TICK = 0.001, 86_400.0
FARTHEST = 1e16
"""In metres from a body: about a light year."""
FASTEST = 3e7
"""In m/s. The physics is Newton's."""
DOCKING_DISTANCE, DOCKING_SPEED = 500.0, 5.0
"""A station takes a ship that is this near and this slow."""
