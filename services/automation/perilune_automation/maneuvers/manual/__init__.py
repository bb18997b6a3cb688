"""The orders that do exactly as they are told: `burn`, `steer` and `wait`."""
