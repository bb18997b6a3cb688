"""A file as people save and type it flies exactly as the clean one does."""

import unicodedata

import pytest

import perilune

CLEAN = """
[world]
epoch = 2027-03-04T00:00:00Z

[[ships]]
name = "Étoile du matin"
class = "cargo_hauler"
orbit = { body = "Luna", altitude = 100000, inclination = 90 }
orders = [{ type = "burn", delta_v = 1100, direction = "normal", at = { time = 5400 } }]
"""
SPELLINGS = [
    ("\n[world]", "\ufeff\n[world]"),
    ("\n", "\r\n"),
    ("Étoile", unicodedata.normalize("NFD", "Étoile")),
    ("[[ships]]", "[[Ships]]"),
    ("altitude", "Altitude"),
    ('"Luna"', '"moon"'),
    ('"Luna"', '" LUNA "'),
    ("cargo_hauler", "Cargo_Hauler"),
    ('type = "burn"', 'Type = "Burn"'),
    ("normal", "Normal"),
    *(("100000", typed) for typed in ('"100km"', '"100 km"', '" 1e2 kilometres"', "100_000.0", '"100\u00a0km"')),
    *(("= 90", f"= {typed}") for typed in ('"90°"', '"90 deg"', '"90"')),
    *(("5400", typed) for typed in ('"1.5 h"', '"90min"')),
    ("= 1100", '= "1.1 km/s"'),
    *(
        ("2027-03-04T00:00:00Z", typed)
        for typed in ("2027-03-04", '"2027-03-04"', "2027-03-04 00:00:00", "2027-03-04T02:00:00+02:00")
    ),
]


def fly(folder, content):
    (path := folder / "trip.toml").write_bytes(content)
    return perilune.run(path)


@pytest.mark.parametrize(("clean", "typed"), SPELLINGS)
def test_the_spelling_changes_nothing(tmp_path, clean, typed):
    assert clean in CLEAN
    assert fly(tmp_path, CLEAN.replace(clean, typed).encode()).digest == fly(tmp_path, CLEAN.encode()).digest


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.encode("cp1252"), "line 6 is not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("100000", "100 km").encode(), "line 8.*altitude = 100 km"),
        (CLEAN.replace("name = ", "name =\u00a0").encode(), r"name =\\xa0"),
        (CLEAN.replace("2027-03-04T00:00:00Z", '"03/04/2027"').encode(), "not a date like"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, content, words):
    with pytest.raises(perilune.InputError, match=words):
        fly(tmp_path, content)
