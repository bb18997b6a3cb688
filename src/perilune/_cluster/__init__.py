"""Flies worlds over NATS: worker processes, a private broker for them, and the client that starts a flight."""
