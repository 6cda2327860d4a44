"""Writes the files that derive from the code. A test fails when one of them has drifted."""

import inspect
import re
import tempfile
from enum import Enum
from pathlib import Path
from textwrap import dedent, fill

import tomllib
import typer
from kfp import compiler

import fitguard
from fitguard import kubeflow, testing
from fitguard.analysis.causes import CAUSES
from fitguard.analysis.peak_causes import ALL_PEAK_CAUSES
from fitguard.cli import app
from fitguard.lint.rules import RULES
from fitguard.tracking.metrics import METRICS

ROOT = Path(__file__).parent.parent
TEMPLATES = ROOT / "scripts" / "templates"
IMAGE_ADDITIONS = (
    *("mlflow-skinny", "alembic", "sqlalchemy"),
    *("matplotlib", "pandas", "pyarrow", "scikit-learn", "scipy", "tensorboard"),
)


def component_yaml(component: object) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "component.yaml")
        compiler.Compiler().compile(component, str(path))
        return path.read_text()


def image_requirements() -> str:
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return "# Generated from pyproject.toml. constraints.txt pins the versions.\n" + "\n".join(dependencies) + "\n"


def image_additions() -> str:
    stores = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["stores"]
    header = "# Generated. The default image has these too: MLflow's client, its drivers, and what scripts often use.\n"
    return header + "\n".join([*IMAGE_ADDITIONS, *stores]) + "\n"


def table(header: str, rows: list[list[str]]) -> str:
    cells = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in rows]
    return "\n".join(f"| {line} |" for line in (header, " | ".join("---" for _ in header.split("|")), *cells)) + "\n"


def causes_page() -> str:
    rules = {rule.name: rule for rule in RULES}
    sections = []
    for cause in sorted(CAUSES, key=lambda cause: cause.name):
        static = f"\n`fitguard check` looks for it as {rules.pop(cause.name).code}.\n" if cause.name in rules else ""
        upstream = f"\n{cause.upstream}\n" if cause.upstream else ""
        static = upstream + "\nThis is ordinary use, and passes while it is small.\n" * cause.ordinary + static
        sections.append(
            f"### {cause.name}\n\n{fill(cause.explanation, 120)}\n\n{fill('**Fix:** ' + cause.fix, 120)}\n{static}"
        )
    rows = [[f"`{name}`", cause.explanation, cause.fix or "-"] for name, cause in sorted(ALL_PEAK_CAUSES.items())]
    peak_causes = table("Name | What happens | Fix", rows)
    return (TEMPLATES / "causes.md").read_text().format(causes="\n".join(sections), peak_causes=peak_causes)


def reference_page() -> str:
    commands = []
    for name, command in typer.main.get_command(app).commands.items():
        arguments = " ".join(param.metavar for param in command.params if param.param_type_name == "argument")
        options = [param for param in command.params if param.param_type_name == "option"]
        rows = [
            [
                f"`{' '.join(filter(None, [', '.join([param.opts[0], *param.secondary_opts]), param.metavar]))}`",
                param.help,
            ]
            for param in options
        ]
        title = f"fitguard {name} {arguments}".strip()
        body = "It takes the long options of `run`.\n" if name == "exec" else table("Option | Meaning", rows)
        commands.append(f"### {title}\n\n{command.help}\n\n{body}")
    step = kubeflow.train.component_spec
    return (
        (TEMPLATES / "reference.md")
        .read_text()
        .format(
            commands="\n".join(commands),
            modules=api_sections(),
            inputs=table(
                "Input | Type | Meaning",
                [[f"`{k}`", v.type.partition("@")[0], v.description] for k, v in step.inputs.items()],
            ),
            outputs=", ".join(f"`{name}` ({spec.type.partition('@')[0]})" for name, spec in step.outputs.items()),
            metrics=table("Metric | Meaning", [[f"`memory/{name}`", meaning] for name, _, _, meaning in METRICS]),
            rules=table(
                "Code | Name | Finds | `--fix`", [[rule.code, rule.name, rule.finds, rule.fix or "-"] for rule in RULES]
            ),
        )
    )


def call_of(name: str, function: object) -> str:
    """The signature as a caller writes it: with defaults, and without `self` and types."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        default = parameter.default.value if isinstance(parameter.default, Enum) else parameter.default
        if parameter.name != "self":
            parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    return f"{name}{inspect.Signature(parameters)}"


def prose_of(value: object) -> str:
    """A docstring as Markdown: its arguments become a list, and its example a block of code."""
    paragraphs = []
    for paragraph in re.split(r"\n\n(?![ \n])", inspect.cleandoc(value.__doc__ or "")):
        heading, _, body = paragraph.partition("\n")
        if heading in ("Args:", "Attributes:", "Raises:"):
            entries = re.findall(r"^    (\S+): (.*(?:\n {8}.*)*)", body, re.MULTILINE)
            paragraphs.append("\n".join(f"- `{name}`: {' '.join(text.split())}" for name, text in entries))
        elif heading in ("Example:", "Examples:"):
            paragraphs.append(f"```python\n{dedent(body)}\n```")
        else:
            paragraphs.append(paragraph)
    return "\n\n".join(paragraphs)


def api_entry(name: str, value: object) -> str:
    if hasattr(value, "component_spec"):
        return f"#### {name}\n\nA KFP component. {value.description}\n"
    if inspect.isclass(value) and issubclass(value, Exception):
        return f"#### {name}\n\n{prose_of(value)}\n"
    parts = [f"#### {name}", f"```python\n{call_of(name, value)}\n```", prose_of(value)]
    for attribute, member in vars(value).items() if inspect.isclass(value) else ():
        is_keras_hook = attribute.startswith(("on_", "set_"))
        if attribute.startswith("_") or is_keras_hook:
            continue
        if inspect.isfunction(member):
            parts.append(f"**`{call_of(attribute, member)}`** {prose_of(member)}".strip())
        elif isinstance(member, property):
            parts.append(f"**`{attribute}`** {prose_of(member)}".strip())
    return "\n\n".join(parts) + "\n"


def api_sections() -> str:
    sections = []
    for module in (fitguard, kubeflow, testing):
        sections.append(f"### {module.__name__}\n")
        sections += [api_entry(name, getattr(module, name)) for name in module.__all__]
    return "\n".join(sections)


def generated_files() -> dict[str, str]:
    return {
        "component/component.yaml": component_yaml(kubeflow.train),
        "component/gate.yaml": component_yaml(kubeflow.gate),
        "docs/causes.md": causes_page(),
        "docs/reference.md": reference_page(),
        "image/additions.txt": image_additions(),
        "image/requirements.txt": image_requirements(),
    }


if __name__ == "__main__":
    for name, text in generated_files().items():
        (ROOT / name).write_text(text)
