"""Flight close to another craft: the final approach, `dock` and `undock`."""
