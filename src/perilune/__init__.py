"""Perilune."""
