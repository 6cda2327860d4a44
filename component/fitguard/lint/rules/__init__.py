"""The rules, by subject. Their codes and names are stable."""

from fitguard.lint.rule import Rule
from fitguard.lint.rules import (
    callbacks,
    datasets,
    framework_state,
    kept_data,
    other_frameworks,
    rebuilt_models,
    tracing,
    unclosed_figures,
)

_MODULES = (
    callbacks,
    datasets,
    tracing,
    framework_state,
    rebuilt_models,
    kept_data,
    unclosed_figures,
    other_frameworks,
)
RULES = tuple(sorted(value for module in _MODULES for value in vars(module).values() if isinstance(value, Rule)))
