"""Spirals: how a weak engine reaches another orbit, or a craft, about the same body.

    preflight  whether `circularize`, `change_orbit`, `rendezvous` or `transfer` should spiral, and whether it can
    pilot      flies a spiral
    goals      an orbit to reach or a craft to meet, and the course that leads there from where the ship is
    qlaw       the Δv that is left to spend, and the steering that lowers it fastest
    phasing    the drift orbit, and the wait in it, that bring a ship to its target's node and phase
    train      the pulses of the last few revolutions
    orbits     orbits as vectors, and their samples and means over one revolution

An order flies one from a row of its own table of phases.
"""
