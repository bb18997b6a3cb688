"""Serves the public protocol: checks what clients ask, and shows them the world."""
