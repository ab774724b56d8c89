"""The API's OpenAPI document, generated from the message types that the daemon uses."""

from collections.abc import Mapping
from typing import Any

import msgspec

from edge.daemon.error_responses import HTTP_STATUS_BY_CODE
from edge.service import messages

REQUEST_TYPES_BY_PATH: dict[str, type[messages.Request]] = {
    "/v1/verifications": messages.Verification,
    "/v1/enrolments": messages.Enrolment,
    "/v1/unlocks": messages.Unlock,
    "/v1/overrides": messages.Override,
}
_SCHEMA_TYPES = (
    messages.ClientEvent,
    messages.ResultEvent,
    messages.Error,
    messages.Health,
    messages.RequestId,
    *REQUEST_TYPES_BY_PATH.values(),
)
_INK_PARAMETER = {"name": "ink", "in": "query", "schema": {"type": "boolean", "default": True}}

type JsonSchema = Mapping[str, Any]


def build_openapi_document() -> dict[str, Any]:
    type_schemas, component_schemas = msgspec.json.schema_components(
        _SCHEMA_TYPES, ref_template="#/components/schemas/{name}"
    )
    return {
        "openapi": "3.1.0",
        "info": {"title": "padsign client API", "version": "1"},
        "security": [{}, {"token": []}],
        "paths": _build_paths(dict(zip(_SCHEMA_TYPES, type_schemas, strict=True))),
        "components": {
            "schemas": component_schemas,
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer", "description": "Over TLS only."}
            },
        },
    }


def _build_paths(schemas_by_type: Mapping[Any, JsonSchema]) -> dict[str, object]:
    error_responses = _build_error_responses(schemas_by_type[messages.Error])
    stream_response = _build_response(
        "One event on each line. The last event is the result.",
        schemas_by_type[messages.ClientEvent],
        "application/x-ndjson",
    )

    def build_operation(
        operation_id: str, summary: str | None, response: object, **fields: object
    ) -> object:
        responses = {"200": response, **error_responses}
        return {"operationId": operation_id, "summary": summary, "responses": responses, **fields}

    paths: dict[str, object] = {}
    for path, request_type in REQUEST_TYPES_BY_PATH.items():
        content = {"application/json": {"schema": schemas_by_type[request_type]}}
        paths[path] = {
            "post": build_operation(
                f"start{request_type.__name__}",
                request_type.__doc__,
                stream_response,
                parameters=[_INK_PARAMETER],
                requestBody={"required": True, "content": content},
            )
        }
    id_schema = schemas_by_type[messages.RequestId]
    result_response = _build_response("The result.", schemas_by_type[messages.ResultEvent])
    paths["/v1/requests/{id}"] = {
        "parameters": [{"name": "id", "in": "path", "required": True, "schema": id_schema}],
        "get": build_operation(
            "follow",
            "Subscribe to the events of an active request, or get a stored result.",
            stream_response,
            parameters=[_INK_PARAMETER],
        ),
        "delete": build_operation("cancel", "Cancel a request.", result_response),
    }
    health_response = _build_response("The current status.", schemas_by_type[messages.Health])
    paths["/v1/health"] = {
        "get": build_operation("health", "Get the terminal's status.", health_response)
    }
    return paths


def _build_error_responses(error_schema: JsonSchema) -> dict[str, object]:
    """Return a response for each HTTP status. Its description lists the error codes."""
    codes_by_status: dict[int, list[str]] = {}
    for code, status in HTTP_STATUS_BY_CODE.items():
        codes_by_status.setdefault(status, []).append(code)
    return {
        str(status): _build_response(", ".join(codes), error_schema)
        for status, codes in sorted(codes_by_status.items())
    }


def _build_response(
    description: str, schema: JsonSchema, media_type: str = "application/json"
) -> object:
    return {"description": description, "content": {media_type: {"schema": schema}}}
