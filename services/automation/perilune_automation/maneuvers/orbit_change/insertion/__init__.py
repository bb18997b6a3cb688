"""Guidance for a long burn that must end at a given height and velocity."""
