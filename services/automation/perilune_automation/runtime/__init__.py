"""What runs maneuvers: an actor for each ship, its supervisor, its rules, and the planners."""
