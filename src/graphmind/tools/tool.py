"""A function as a tool: its input schema, and its arguments checked against it."""

import inspect
import re
from collections.abc import Callable, Mapping
from functools import cached_property

import msgspec

from graphmind.errors import InputError
from graphmind.text.wording import one_line
from graphmind.tools.arguments import ArgumentReader, NearMiss, Schema, Shape, flat_schema, outline, shape_of
from graphmind.tools.filtering import example_for
from graphmind.workspace import Workspace

Answer = Mapping[str, object]


class Tool:
    """A tool made from a function, which takes the workspace and then the arguments. Its docstring describes it."""

    def __init__(
        self,
        function: Callable[..., Answer],
        *,
        writes: bool = False,
        destructive: bool = False,
        idempotent: bool = True,
    ) -> None:
        self.name = function.__name__
        self.description = one_line(function.__doc__ or "")
        self.writes = writes
        self.destructive = destructive
        self.idempotent = idempotent
        self._function = function

    @cached_property
    def input_schema(self) -> Schema:
        return flat_schema(self._arguments)

    def call(self, workspace: Workspace, arguments: Mapping[str, object] | None) -> Answer:
        """Returns the function's answer, with `ignoredArguments` if it was given some that it does not take."""
        reader = ArgumentReader()
        try:
            given = reader.read(dict(arguments or {}), self._shape)
            checked = msgspec.convert(given, self._arguments, strict=False)
        except (NearMiss, msgspec.ValidationError, UnicodeError) as error:
            cause, takes = _cause(error), outline(self.input_schema)
            raise InputError(f"Bad arguments for {self.name}: {cause}{example_for(cause)}. It takes {takes}.") from None
        values = msgspec.structs.asdict(checked)
        if self.writes and reader.meant_personal and "scope" in values and values["scope"] is None:
            raise InputError(
                f"Nothing was changed, since `{reader.meant_personal}` would be ignored and the project's file "
                'written. Give the whole call scope "personal", or scope "project" if that is meant.'
            )
        answer = self._function(workspace, **values)
        return {**answer, "ignoredArguments": reader.ignored} if reader.ignored else answer

    @cached_property
    def _arguments(self) -> type[msgspec.Struct]:
        _, *parameters = inspect.signature(self._function).parameters.values()
        fields = [(p.name, p.annotation, msgspec.NODEFAULT if p.default is p.empty else p.default) for p in parameters]
        return msgspec.defstruct(self.name, fields, rename="camel", kw_only=True)

    @cached_property
    def _shape(self) -> Shape:
        return shape_of(msgspec.inspect.type_info(self._arguments))


def _cause(error: Exception) -> str:
    """Returns msgspec's message in a tool's words: argument or key, where it says field."""
    cause = str(error).replace("`$.", "`").replace(" | null", "")
    return re.sub(r"^Object (.*?)field", r"\1key" if " - at " in cause else r"\1argument", cause)
