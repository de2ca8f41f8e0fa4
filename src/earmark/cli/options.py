"""A command's options, taken from its verb: their names, types, defaults and help."""

import inspect
import re
from collections.abc import Callable, Collection
from inspect import Parameter as Argument
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from cyclopts import Parameter

from earmark.core.errors import EarmarkError
from earmark.core.inputs import Encoding, Precision
from earmark.core.label_options import LabelReading

Run = Callable[..., None]

_Files = Annotated[list[Path], Parameter(consume_multiple=True)]
_Words = Annotated[list[str], Parameter(consume_multiple=True, json_list=False)]

TYPED_AS: dict[str, Any] = {
    **dict.fromkeys(["PathLike", "EventsLike", "ScoresLike", "Predictions"], Path),
    **dict.fromkeys(["DurationsLike", "SpansLike", "GroupsLike", "ClassList"], Path),
    # As text, since a `Path` drops the slash that tells `./starter` from a name, and `labels/` from a file.
    **dict.fromkeys(["Destination", "ModelLike", "ParamsLike", "Labelled"], str),
    **dict.fromkeys(["Names", "Encoders", "SettingValues", "Pairs"], _Words),
    "Audio": list[Path],
    "Paths": _Files,
    "Models": tuple[str, ...],
    "Sequence": list,
    "Threshold": float | None,
    "Encoding": Encoding,
    "Precision": Precision,
}
"""What a command line can give for each type that the verbs name. The rest is data in memory, for Python alone."""

_ALIASES = {"output": "-o", "metrics": "--metric"}


def options_of(
    *verbs: Callable[..., object], without: Collection[str] = (), first_by_name_too: bool = False, **extras: Parameter
) -> Callable[[Run], Run]:
    """Gives a command the parameters of its verbs, and passes it those that the user set, by name.

    The command itself declares only what the verbs lack, such as `json`. A verb's first parameter is the command's
    argument, unless it is keyword-only. `extras` are further settings for the parser.
    """

    def decorate(run: Run) -> Run:
        def command(*args: object, **options: object) -> None:
            run(**signature.bind(*args, **options).arguments)

        declared: dict[str, Argument] = {}
        reads_labels = any("reading" in inspect.signature(verb).parameters for verb in verbs)
        described = (*verbs, *[LabelReading] * reads_labels)
        for function in (*described, run):
            declared |= inspect.signature(function).parameters
        kept = [
            each
            for each in declared.values()
            if each.name not in (*without, "of_detections") and each.kind != each.VAR_KEYWORD
        ]
        # The verbs' modules postpone their annotations, so each is still text, and its names can mean other types.
        command.__annotations__ = {each.name: each.annotation for each in kept}
        types = get_type_hints(command, dict(TYPED_AS), include_extras=True)
        arguments = [_as_option(each, types[each.name], extras.get(each.name)) for each in kept]
        if kept[0].kind != Argument.KEYWORD_ONLY:
            kind = Argument.POSITIONAL_OR_KEYWORD if first_by_name_too else Argument.POSITIONAL_ONLY
            arguments[0] = arguments[0].replace(kind=kind)
        command.__annotations__ = {each.name: each.annotation for each in arguments}
        command.__signature__ = signature = inspect.Signature(arguments)  # type: ignore[attr-defined]
        # Where two describe a parameter, the parser takes the later.
        text = "\n\n".join(inspect.getdoc(function) or "" for function in (*reversed(described), run))
        command.__doc__ = re.sub(r"`(\w+)`", lambda match: _as_typed(match[1], signature), text)
        return command

    return decorate


def named_values(options: Collection[str] | None) -> dict[str, list[str]] | None:
    """`step=0.32,0.48` as a name with its values. `merge_rel=` gives none."""
    values = {}
    for option in options or ():
        name, equals, listed = option.partition("=")
        if not equals:
            raise EarmarkError(f"expected NAME=VALUE or NAME=VALUE,VALUE, not {option!r}")
        values[name.strip().replace("-", "_")] = [value for value in listed.split(",") if value.strip()]
    return values or None


def _as_option(argument: Argument, typed: object, extra: Parameter | None) -> Argument:
    settings = Parameter(alias=_ALIASES.get(argument.name), show_default=False if argument.default == () else None)
    # The parser checks a default against the type, and a verb's default model is a single name.
    default = (argument.default,) if typed == tuple[str, ...] else argument.default
    return argument.replace(annotation=Annotated[typed, settings, extra], default=default, kind=Argument.KEYWORD_ONLY)


def _as_typed(name: str, signature: inspect.Signature) -> str:
    """A name that a docstring mentions, as the command line spells it."""
    if name not in signature.parameters:
        return name
    is_option = signature.parameters[name].kind == Argument.KEYWORD_ONLY
    return "--" + name.strip("_").replace("_", "-") if is_option else name.upper()
