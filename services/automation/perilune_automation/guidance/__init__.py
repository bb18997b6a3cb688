"""The toolkit that every maneuver is written with. `perilune.guidance` exports its stable part.

    maneuver     what a maneuver is: an order's keys, a state, and a table of phases
    ship         what guidance knows at a wake-up, and the vehicle's performance
    command      what guidance tells physics
    execution    an order in flight, which may be another order's sub-maneuver
    burns        the burn executor
    engine       the engine estimator
    targeter     the solver
    points       bodies, Lagrange points and other craft, at any time
    prediction   trial flights on a copy of the ship
    rehearsal    whole orders flown ahead, and their trajectory plans

`keys` and `kernels` pass on what maneuvers need of the shared package, which they do not import themselves.
"""
