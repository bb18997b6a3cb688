"""The solar system's bodies.

Masses are JPL's, from DE421 and the satellite ephemerides, with a giant planet's moons left out of its own; the Sun's,
Earth's and Luna's are Perilune's fixed round figures. Mean radii, poles and spin follow the IAU's 2009 report (Archinal
and others, 2011), leaving out periodic terms except Luna's largest and Neptune's. Earth's axes come from ERFA.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import erfa

from perilune_shared.orbits.elements import elements_to_state
from perilune_shared.orbits.vectors import Vector, angle_about, out_of_frame, rotate, scale, vector
from perilune_shared.world.bodies import Atmosphere, Body
from perilune_shared.world.epoch import DAY, J2000

KM, AU = 1e3, 149_597_870_700.0


class _Globe(NamedTuple):
    parent: str | None
    mu: float  # m³/s²
    radius: float  # km
    safe_orbit_altitude: float  # km
    semi_major_axis: float | None  # m; a locked moon gets the orbit that takes as long as its day
    eccentricity: float  # for a body on the ephemeris, rounded up to bound its distance


_GLOBES = {
    "Sun": _Globe(None, 1.32712440018e20, 695_700.0, 1e7, math.inf, 0.0),
    "Mercury": _Globe("Sun", 2.2032090e13, 2_439.7, 100.0, 0.387099 * AU, 0.21),
    "Venus": _Globe("Sun", 3.24858592e14, 6_051.8, 500.0, 0.723336 * AU, 0.01),
    "Earth": _Globe("Sun", 3.986004418e14, 6_371.0, 200.0, 1.000003 * AU, 0.02),
    "Luna": _Globe("Earth", 4.9028e12, 1_737.4, 50.0, 384_400 * KM, 0.08),
    "Mars": _Globe("Sun", 4.2828375214e13, 3_389.5, 250.0, 1.523710 * AU, 0.10),
    "Phobos": _Globe("Mars", 7.087e5, 11.08, 3.0, None, 0.0151),
    "Deimos": _Globe("Mars", 9.62e4, 6.2, 2.0, None, 0.0002),
    "Jupiter": _Globe("Sun", 1.26686534e17, 69_911.0, 5_000.0, 5.202887 * AU, 0.06),
    "Io": _Globe("Jupiter", 5.959916e12, 1_821.49, 100.0, None, 0.0041),
    "Europa": _Globe("Jupiter", 3.202739e12, 1_560.8, 100.0, None, 0.0094),
    "Ganymede": _Globe("Jupiter", 9.887834e12, 2_631.2, 200.0, None, 0.0013),
    "Callisto": _Globe("Jupiter", 7.179289e12, 2_410.3, 200.0, None, 0.0074),
    "Saturn": _Globe("Sun", 3.7931208e16, 58_232.0, 5_000.0, 9.536676 * AU, 0.07),
    "Titan": _Globe("Saturn", 8.978138e12, 2_574.73, 600.0, None, 0.0288),
    "Uranus": _Globe("Sun", 5.793951e15, 25_362.0, 3_000.0, 19.189165 * AU, 0.06),
    "Neptune": _Globe("Sun", 6.835100e15, 24_622.0, 3_000.0, 30.069923 * AU, 0.02),
}
_WITHOUT_SURFACE = {"Sun", "Jupiter", "Saturn", "Uranus", "Neptune"}

# The pole's right ascension and declination at J2000 (degrees) with their rates (per century), then the prime
# meridian's angle at J2000 and its rate (per day).
_ROTATIONS = {
    "Sun": (286.13, 0.0, 63.87, 0.0, 84.176, 14.1844),
    "Mercury": (281.0097, -0.0328, 61.4143, -0.0049, 329.5469, 6.1385025),
    "Venus": (272.76, 0.0, 67.16, 0.0, 160.20, -1.4813688),
    "Luna": (269.9949, 0.0031, 66.5392, 0.0130, 38.3213, 13.17635815),
    "Mars": (317.68143, -0.1061, 52.88650, -0.0609, 176.630, 350.89198226),
    "Phobos": (317.68, -0.108, 52.90, -0.061, 35.06, 1128.8445850),
    "Deimos": (316.65, -0.108, 53.52, -0.061, 79.41, 285.1618970),
    "Jupiter": (268.056595, -0.006499, 64.495303, 0.002413, 284.95, 870.536),
    "Io": (268.05, -0.009, 64.50, 0.003, 200.39, 203.4889538),
    "Europa": (268.08, -0.009, 64.51, 0.003, 36.022, 101.3747235),
    "Ganymede": (268.20, -0.009, 64.57, 0.003, 44.064, 50.3176081),
    "Callisto": (268.72, -0.009, 64.83, 0.003, 259.51, 21.5710715),
    "Saturn": (40.589, -0.036, 83.537, -0.004, 38.90, 810.7939024),
    "Titan": (39.4827, 0.0, 83.4279, 0.0, 186.5855, 22.5769768),
    "Uranus": (257.311, 0.0, -15.175, 0.0, 203.81, -501.1600928),
    "Neptune": (299.36, 0.0, 43.46, 0.0, 253.18, 536.3128492),
}

_EARTH_TURNS_A_DAY = 1.00273781191135448  # the rate of the IAU's Earth rotation angle

# Each term's argument at J2000 and its rate per day, then its amplitude in right ascension (times the sine),
# declination (cosine) and prime meridian (sine). All in degrees.
_PERIODIC_TERMS = {
    "Luna": (
        (125.045, -0.0529921, -3.8787, 1.5419, 3.5610),
        (250.089, -0.1059842, -0.1204, 0.0239, 0.1208),
        (260.008, 13.0120009, 0.0700, -0.0278, -0.0642),
        (176.625, 13.3407154, -0.0172, 0.0068, 0.0158),
        (357.529, 0.9856003, 0.0, 0.0, 0.0252),
    ),
    "Neptune": ((357.85, 52.316 / 36_525, 0.70, -0.51, -0.48),),
}

# J2, and the radius in km that it refers to: EGM96, GRAIL, MRO, MESSENGER, Magellan, Juno, Cassini and Voyager.
_OBLATENESS = {
    "Earth": (1.08262668e-3, 6_378.137),
    "Luna": (2.0322e-4, 1_738.0),
    "Mars": (1.9566e-3, 3_396.0),
    "Mercury": (5.03e-5, 2_440.0),
    "Venus": (4.40e-6, 6_051.0),
    "Jupiter": (1.469657e-2, 71_492.0),
    "Saturn": (1.629057e-2, 60_330.0),
    "Uranus": (3.5107e-3, 25_559.0),
    "Neptune": (3.4084e-3, 25_225.0),
}

# km: kg/m³. The US Standard Atmosphere 1976 and CIRA-72. From 25 km up, Vallado's table of them.
_EARTH_AIR = {
    0: 1.225, 5: 7.364e-1, 10: 4.135e-1, 15: 1.948e-1, 20: 8.891e-2,
    25: 3.899e-2, 30: 1.774e-2, 40: 3.972e-3, 50: 1.057e-3, 60: 3.206e-4, 70: 8.770e-5, 80: 1.905e-5,
    90: 3.396e-6, 100: 5.297e-7, 110: 9.661e-8, 120: 2.438e-8, 130: 8.484e-9, 140: 3.845e-9, 150: 2.070e-9,
    180: 5.464e-10, 200: 2.789e-10, 250: 7.248e-11, 300: 2.418e-11, 350: 9.518e-12, 400: 3.725e-12, 450: 1.585e-12,
    500: 6.967e-13, 600: 1.454e-13, 700: 3.614e-14, 800: 1.170e-14, 900: 5.245e-15, 1000: 3.019e-15,
}  # fmt: skip
_ATMOSPHERES = {
    "Earth": Atmosphere(tuple(KM * altitude for altitude in _EARTH_AIR), tuple(_EARTH_AIR.values())),
    "Mars": Atmosphere.exponential(0.020, 11.1 * KM, 320 * KM),
    "Venus": Atmosphere.exponential(65.0, 15.9 * KM, 590 * KM),
    "Titan": Atmosphere.exponential(5.4, 21.0 * KM, 720 * KM),
}

# NAIF's codes. Every planet but Earth stands at its system's barycentre.
_BARYCENTRES = {"Mercury": 1, "Venus": 2, "Mars": 4, "Jupiter": 5, "Saturn": 6, "Uranus": 7, "Neptune": 8}
_SEGMENTS: dict[str, tuple[tuple[int, int, int], ...]] = {
    **{name: ((1, 0, code), (-1, 0, 10)) for name, code in _BARYCENTRES.items()},
    "Earth": ((1, 0, 3), (1, 3, 399), (-1, 0, 10)),
    "Luna": ((1, 3, 301), (-1, 3, 399)),
}


def _earth_orientation(days: float) -> tuple[Vector, Vector, float]:
    """By the IAU's 2006 precession and 2000A nutation, taking UTC for UT1 and leaving out polar motion."""
    *utc, _ = erfa.ufunc.taiutc(*erfa.tttai(J2000, days))
    *ut1, _ = erfa.ufunc.utcut1(*utc, 0.0)
    greenwich, _, pole = erfa.c2t06a(J2000, days, *ut1, 0.0, 0.0)
    return vector(pole), vector(greenwich), _EARTH_TURNS_A_DAY * math.tau / DAY


def _orientation(name: str, days: float) -> tuple[Vector, Vector, float]:
    """The pole, the prime meridian and the rate of spin, at this many days of TDB from J2000."""
    if name == "Earth":
        return _earth_orientation(days)
    ascension, ascension_rate, declination, declination_rate, meridian, spin = _ROTATIONS[name]
    ascension += ascension_rate * days / 36_525
    declination += declination_rate * days / 36_525
    meridian += spin * days
    for phase, rate, in_ascension, in_declination, in_meridian in _PERIODIC_TERMS.get(name, ()):
        argument = math.radians(phase + rate * days)
        ascension += in_ascension * math.sin(argument)
        declination += in_declination * math.cos(argument)
        meridian += in_meridian * math.sin(argument)
    alpha, delta = math.radians(ascension), math.radians(declination)
    pole = (math.cos(delta) * math.cos(alpha), math.cos(delta) * math.sin(alpha), math.sin(delta))
    node = (-math.sin(alpha), math.cos(alpha), 0.0)
    return pole, rotate(node, pole, math.radians(meridian % 360.0)), math.radians(spin) / DAY


def _facing_its_planet(moon: Body, planet: Body) -> tuple[Vector, Vector]:
    """A locked moon's state: it orbits in the plane of its own equator, with its prime meridian towards the planet."""
    x, _, pole = moon.equator
    anomaly = angle_about(pole, x, scale(-1.0, moon.prime_meridian))
    size = moon.semi_major_axis * (1.0 - moon.eccentricity**2)
    position, velocity = elements_to_state(planet.mu + moon.mu, size, moon.eccentricity, 0.0, 0.0, 0.0, anomaly)
    return out_of_frame(moon.equator, vector(position)), out_of_frame(moon.equator, vector(velocity))


def solar_system(seconds_from_j2000: float, with_j2: bool, with_air: bool) -> list[Body]:
    bodies: dict[str, Body] = {}
    for name, globe in _GLOBES.items():
        pole, prime_meridian, spin = _orientation(name, seconds_from_j2000 / DAY)
        j2, j2_radius = _OBLATENESS.get(name, (0.0, 0.0))
        parent = bodies[globe.parent] if globe.parent else None
        synchronous = math.cbrt((parent.mu + globe.mu) / spin**2) if parent else math.inf
        body = Body(
            name=name,
            index=len(bodies),
            parent=parent,
            mu=globe.mu,
            radius=globe.radius * KM,
            pole=pole,
            prime_meridian=prime_meridian,
            spin=spin,
            j2_area=j2 * (j2_radius * KM) ** 2 if with_j2 else 0.0,
            atmosphere=_ATMOSPHERES.get(name) if with_air else None,
            safe_orbit_altitude=globe.safe_orbit_altitude * KM,
            has_surface=name not in _WITHOUT_SURFACE,
            semi_major_axis=globe.semi_major_axis or synchronous,
            eccentricity=globe.eccentricity,
            segments=_SEGMENTS.get(name, ()),
        )
        if parent and not body.segments:
            body = replace(body, state_at_epoch=_facing_its_planet(body, parent))
        bodies[name] = body
    return list(bodies.values())
