"""`circularize` and `change_orbit`, which other orders also fly as sub-maneuvers.

It plans one burn at a time from where the ship really is, so whatever one burn leaves over, the next takes up.

    orders         the keys, and the table of phases
    target_orbit   the orbit to reach, and when it has been reached; `mean_elements` takes J2's swing out of that
    planner        weighs the options for the next impulse
    options        what an option is, and the laws that give its impulse
    apsidal        the options that have a closed form: those that keep the plane
    turning        the option that turns the plane, which `sequences` finds with the kernels in `search/`
    correction     flies an option in the real dynamics, and aims off for them
    legs           an impulse as finite burns: how many passes it takes, and how each is steered
    insertion/     the steering of a long burn that must end at a given height
"""
