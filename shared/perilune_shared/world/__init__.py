"""What a world is made of: bodies, time, ship classes and the scenario."""
