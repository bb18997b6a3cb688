"""The scenario file's JSON Schema, for editors. It is drawn from the models that check a scenario."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from perilune_automation.runtime.registry import find_maneuver, maneuver_names
from perilune_automation.runtime.rules import Rule
from perilune_shared.world.casting import SECTIONS
from perilune_shared.world.scenario import Document

_MODE: JsonSchemaMode = "validation"
_QUANTITY = {
    "description": 'A number in SI (angles in degrees), or a string such as "50 km". A fleet may draw it at random.',
    "anyOf": [
        {"type": ["number", "string"]},
        *(
            {
                "type": "object",
                "properties": {key: {"type": ["number", "string"]} for key in keys},
                "required": keys,
                "additionalProperties": False,
            }
            for keys in (["min", "max"], ["mean", "sigma"])
        ),
    ],
}


class _ForToml(GenerateJsonSchema):
    """TOML has no null, and a key is its own title."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def scenario_schema() -> dict[str, Any]:
    """It has the orders of installed packages too. Ranges, units and names are left to `perilune check`."""
    orders: dict[str, type[BaseModel]] = {name: find_maneuver(name).order for name in maneuver_names()}
    models: list[type[BaseModel]] = [Document, Rule, *(model for _, model in SECTIONS.values()), *orders.values()]
    references, schema = models_json_schema([(model, _MODE) for model in models], schema_generator=_ForToml)
    definitions = _tidied(schema["$defs"])

    def reference(model: type[BaseModel]) -> JsonSchemaValue:
        return references[model, _MODE]

    def keys_of(model: type[BaseModel]) -> Any:
        return definitions[reference(model)["$ref"].rpartition("/")[2]]["properties"]

    any_order = {"$ref": "#/$defs/AnyOrder"}
    keys_of(Rule)["then"]["items"] = any_order
    for section, (kind, model) in SECTIONS.items():
        keys_of(Document)[section]["items"] = reference(model)
        if kind == "ship":
            keys_of(model)["orders"]["items"], keys_of(model)["rules"]["items"] = any_order, reference(Rule)
    definitions["Quantity"] = _QUANTITY
    definitions["AnyOrder"] = {
        "type": "object",
        "properties": {"type": {"enum": list(orders)}},
        "required": ["type"],
        "allOf": [
            {"if": {"properties": {"type": {"const": name}}}, "then": reference(model)}
            for name, model in orders.items()
        ],
    }
    top = definitions.pop("Document")
    return {"$schema": _ForToml.schema_dialect, **top, "title": "Perilune scenario", "$defs": definitions}


def _tidied(schema: Any) -> Any:
    """With one definition for every quantity, and without the defaults that only mean "left out"."""
    if isinstance(schema, list):
        return [_tidied(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if schema.get("format") == "quantity":
        schema = {"$ref": "#/$defs/Quantity", "default": schema.get("default")}
    return {key: _tidied(value) for key, value in schema.items() if value is not None}
