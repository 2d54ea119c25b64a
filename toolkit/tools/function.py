"""Turns an annotated Python function into a Tool."""

import inspect
import typing
from collections.abc import Callable
from typing import Any

import pydantic

from toolkit.errors import ToolError, ToolkitError
from toolkit.tools.tool import Tool, ToolResult, as_async


def tool_from_function(function: Callable[..., Any], *, name: str = "", read_only: bool = False) -> Tool:
    """The parameters give the input schema, the return annotation the output schema, the docstring the description."""
    name = name or getattr(function, "__name__", "")
    if not name.isidentifier():
        raise ToolkitError(f"Cannot make a tool of {function!r}", "it has no name", "Use `def`, or wrap it in a Tool.")
    try:
        hints = typing.get_type_hints(function, include_extras=True)
        parameters = inspect.signature(function).parameters
        model = _input_model(name, parameters, hints)
        input_schema = model.model_json_schema()
        output_schema = _output_schema(hints.get("return", Any))
    except (NameError, TypeError, pydantic.PydanticUserError) as error:
        why = str(error).splitlines()[0]
        raise ToolkitError(f"Cannot make a tool of {name}", why, "Change it, or wrap it in a Tool.") from error
    call = as_async(function)
    validate = model.__pydantic_validator__.validate_python

    async def handler(arguments: dict[str, Any]) -> Any:
        try:
            values = validate(arguments).__dict__.values()
        except pydantic.ValidationError as error:
            raise ToolError(f"Invalid input for {name}", _problems(error)) from None
        return await call(**dict(zip(parameters, values, strict=True)))

    return Tool(
        name=name,
        description=inspect.getdoc(function) or "",
        input_schema=input_schema,
        output_schema=output_schema,
        handler=handler,
        annotations={"readOnlyHint": True} if read_only else {},
    )


def _input_model(
    name: str, parameters: typing.Mapping[str, inspect.Parameter], hints: dict[str, Any]
) -> type[pydantic.BaseModel]:
    fields: dict[str, Any] = {}
    for index, parameter in enumerate(parameters.values()):
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"its parameter {parameter} cannot be passed by name")
        # Aliases let a parameter be called `json`, `schema` or `_id`, which a model's fields cannot.
        annotation = typing.Annotated[hints.get(parameter.name, Any), pydantic.Field(alias=parameter.name)]  # type: ignore[valid-type]
        fields[f"field_{index}"] = (annotation, ... if parameter.default is parameter.empty else parameter.default)
    return pydantic.create_model(name, __config__=pydantic.ConfigDict(extra="forbid"), **fields)


def _output_schema(annotation: Any) -> dict[str, Any] | None:
    if annotation in (Any, str, ToolResult, type(None)):
        return None
    try:
        return pydantic.TypeAdapter(annotation).json_schema(mode="serialization")
    except pydantic.PydanticUserError:
        return None  # Such as `typing.TypedDict` before Python 3.12. The tool works; its result is declared unknown.


def _problems(error: pydantic.ValidationError) -> str:
    # pydantic's own text echoes the input, which may hold a secret.
    return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
