"""Two-body mathematics. Everything here is in SI units and radians."""
