"""The built-in maneuvers, a module or a folder for each."""
