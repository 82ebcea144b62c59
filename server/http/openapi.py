"""The OpenAPI description, made from the routes and the experiment's schema."""

import asyncio
import re
from typing import Any, get_args

from aiohttp import web
from pydantic import TypeAdapter

from cladon.protocol.algorithms import AlgorithmSettings
from cladon.protocol.encodings import EncodingSettings
from cladon.protocol.experiment import Stop
from cladon.protocol.objectives import ObjectiveSettings
from cladon.protocol.status import API_VERSION
from cladon.protocol.tasks import TaskSettings, UserTask
from cladon.server.http.door import OPEN_PATHS, respond
from cladon.server.http.routing import ROUTES, Route, route

_REFERENCE = "#/components/schemas/{model}"
_REFUSAL = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}


@route("GET", "/openapi.json", dict[str, object])
async def openapi(request: web.Request) -> web.Response:
    """This description."""
    return respond(await asyncio.to_thread(describe))


def describe() -> dict[str, Any]:
    tables: dict[str, list[Any]] = {
        family.table: list(family.choices.values())
        for family in (TaskSettings, ObjectiveSettings, EncodingSettings, AlgorithmSettings)
    }
    tables["task"].append(UserTask)
    tables["stop"] = [Stop]
    kinds: set[Any] = {
        kind for r in ROUTES for kind in (r.answer, r.body) if not isinstance(kind, str | None)
    }
    kinds.update(model for models in tables.values() for model in models)
    found, definitions = TypeAdapter.json_schemas(
        [(kind, "validation", TypeAdapter(kind)) for kind in kinds], ref_template=_REFERENCE
    )
    schemas = {kind: schema for (kind, _), schema in found.items()}

    # An experiment keeps its tables as they were written, so their choices are filled in here.
    properties = definitions["$defs"]["Experiment"]["properties"]
    for table, models in tables.items():
        names = [] if table == "stop" else [{"type": "string"}]
        choice = {"anyOf": [*names, *(schemas[model] for model in models)]}
        properties[table] = {"type": "array", "items": choice} if table == "objectives" else choice

    paths: dict[str, dict[str, Any]] = {}
    for one in ROUTES:
        paths.setdefault(one.path, {})[one.method.lower()] = _operation(one, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Cladon", "version": API_VERSION},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(one: Route, schemas: dict[Any, Any]) -> dict[str, Any]:
    def as_json(schema: object) -> dict[str, object]:
        return {"application/json": {"schema": schema}}

    answer = {one.answer: {}} if isinstance(one.answer, str) else as_json(schemas[one.answer])
    operation: dict[str, Any] = {
        "operationId": one.handler.__name__,
        "summary": one.handler.__doc__,
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in re.findall(r"{(\w+)}", one.path)
        ],
        "responses": {
            str(one.status): {"description": "Done", "content": answer},
            "default": {"description": "Refused", "content": as_json(_REFUSAL)},
        },
    }
    if one.body:
        operation["requestBody"] = {
            "required": type(None) not in get_args(one.body),
            "content": as_json(schemas[one.body]),
        }
    return operation | ({"security": []} if one.path in OPEN_PATHS else {})
