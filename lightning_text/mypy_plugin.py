"""Lets mypy check `self.options.name` against the constructors, so that no option is declared twice."""

from collections.abc import Callable
from functools import partial

from mypy.plugin import AttributeContext, Plugin
from mypy.types import CallableType, Instance, Type, TypeVarType, get_proper_type

_OPTIONS = "lightning_text.config.constraints.Options."


class OptionsPlugin(Plugin):
    def get_attribute_hook(self, fullname: str) -> Callable[[AttributeContext], Type] | None:
        return partial(_declared_type, fullname.removeprefix(_OPTIONS)) if fullname.startswith(_OPTIONS) else None


def _declared_type(name: str, context: AttributeContext) -> Type:
    assert isinstance(context.type, Instance)
    owner = get_proper_type(context.type.args[0])
    owner = get_proper_type(owner.upper_bound) if isinstance(owner, TypeVarType) else owner
    if not isinstance(owner, Instance):
        return context.default_attr_type
    for base in owner.type.mro:
        constructor = get_proper_type(base.names["__init__"].type) if "__init__" in base.names else None
        if isinstance(constructor, CallableType) and name in constructor.arg_names:
            return constructor.arg_types[constructor.arg_names.index(name)]
    context.api.fail(f'"{owner.type.name}" has no option "{name}"', context.context)
    return context.default_attr_type


def plugin(version: str) -> type[Plugin]:
    return OptionsPlugin
