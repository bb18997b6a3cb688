import json
import tomllib
from pathlib import Path

import jsonschema
import pytest

from commands import perilune
from perilune._examples import EXAMPLES

PUBLISHED = Path(__file__).parents[2] / "docs" / "scenario.schema.json"


def faults(scenario):
    schema = json.loads(PUBLISHED.read_text("utf-8"))
    jsonschema.Draft202012Validator.check_schema(schema)
    return list(jsonschema.Draft202012Validator(schema).iter_errors(json.loads(json.dumps(scenario, default=str))))


def test_the_published_schema_is_todays():
    """To bring it up to date: perilune schema > docs/scenario.schema.json"""
    assert json.loads(perilune("schema").stdout) == json.loads(PUBLISHED.read_text("utf-8"))


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_fits_it(name):
    assert faults(tomllib.loads(EXAMPLES[name].read_text("utf-8"))) == []


@pytest.mark.parametrize(
    "keys", [{"fule": 1}, {"orders": [{"type": "ascent"}]}, {"orders": [{"type": "wait", "delta_v": 1, "duration": 1}]}]
)
def test_it_catches_a_slip(keys):
    assert faults({"ships": [{"name": "eagle", "landed": {"body": "Luna"}, **keys}]})
