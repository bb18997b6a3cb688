"""Forces and the integrator: physics flies with them, automation predicts with them. SI units and radians.

From the outside in:

    records      the columns of bodies, ships, commands and snapshots
    flight       takes ships to a time; `path` does so for one ship, on demand
    transitions  what happens at an instant: a command, a contact, a new reference body
    control      each ship's steps, and `block`, which takes them for ships in company
    events       where a step is cut short, by the watches in `conditions` and the side steps of `probe`
    stepper      one Runge–Kutta step, by the `tableau`, over the columns of `lanes` in `packs` of eight
    forces       one file for each, with `attitude` for where the thrust points and `motion` for where the bodies are
"""
