"""The steps' interfaces. KFP copies each body into the YAML, so the bodies only call into the package."""

# KFP reads these signatures at run time: it needs literal defaults, and bare `list` and `dict`.
# ruff: noqa: B006
# mypy: disable-error-code="type-arg, valid-type"

from typing import NamedTuple

from kfp import dsl
from kfp.dsl import HTML, Artifact, Input, Metrics, Model, Output

DEFAULT_IMAGE = "fitguard:local"


@dsl.component(base_image=DEFAULT_IMAGE, install_kfp_package=False)
def train(
    report: Output[HTML],
    metrics: Output[Metrics],
    model: Output[Model],
    journal: Output[Artifact],
    source: str = "",
    project: str = "",
    code: Input[Artifact] = None,
    script: str = "",
    module: str = "",
    args: list = [],
    packages: list = [],
    dataset: Input[Artifact] = None,
    model_path: str = "",
    tracking_uri: str = "",
    experiment: str = "",
    run_name: str = "",
    tags: dict = {},
    kfp_run_id: str = "",
    kfp_run_name: str = "",
    kfp_task_name: str = "",
    output: str = "",
    on_leak: str = "fail",
    tolerance: str = "",
    allow_growth: str = "",
    require_verdict: bool = False,
    memory_limit: str = "",
    checkpoint_dir: str = "",
    checkpoint_every: int = 1,
    defer_failure: bool = False,
    strict: bool = False,
    accept: list = [],
    command: list = [],
    explicit: list = [],
    baseline: str = "",
    max_regression: str = "",
    peak_budget: str = "",
    kfp_step: str = "",
    trial: str = "",
    chosen_limit: str = "",
    retry_memory: str = "",
    second_try: str = "",
    kfp_workspace: str = "",
) -> NamedTuple(
    "Outputs",
    [
        ("verdict", str),
        ("exit_code", int),
        ("summary", str),
        ("mlflow_run_id", str),
        ("script_mlflow_run_id", str),
        ("recommended_memory_bytes", int),
        ("retry_with", str),
        ("failure", int),
    ],
):
    """Runs a training script, logs its memory to MLflow, and fails when it leaks.

    Args:
        source: The script's text.
        project: A folder of code, in the image or on a volume.
        code: Code from an earlier step: a script, a folder or a zip or tar archive.
        script: The entry point's path. It is relative to the project, if there is one.
        module: The entry point as a module, as with python -m.
        args: The script's arguments. {dataset} and {model} stand for those artifacts' paths.
        packages: Extra pip requirements. They cannot change a package that the image has.
        dataset: Data from an earlier step. Its path is also in FITGUARD_DATASET.
        model_path: A file or folder that the script saves, to be copied into the model artifact.
        tracking_uri: The MLflow server. Default: MLFLOW_TRACKING_URI.
        experiment: The MLflow experiment.
        run_name: The name of the MLflow run.
        tags: Further tags for the MLflow run.
        kfp_run_id: Becomes the tag kfp.run_id, and tells a retry from a new run.
        kfp_run_name: Becomes the tag kfp.run_name.
        kfp_task_name: Becomes the tag kfp.task_name.
        output: A folder, say on a volume, that keeps the journal and the reports of every run.
        on_leak: As --on-leak.
        tolerance: As --tolerance.
        allow_growth: As --allow-growth.
        require_verdict: As --require-verdict.
        memory_limit: As --memory-limit. It does not set the pod's limit.
        checkpoint_dir: As --checkpoint-dir. On a volume, it lets a retry resume. A new run trains anew.
        checkpoint_every: As --checkpoint-every.
        defer_failure: Pass with all outputs after a finished run, and leave its failure to a gate step.
        strict: As --strict.
        accept: As --accept, with one item for each.
        command: A program and its arguments, as for fitguard exec, in place of script or module.
        explicit: The inputs that win over [tool.fitguard] even at their defaults. add_training fills it in.
        baseline: As --baseline.
        max_regression: As --max-regression.
        peak_budget: As --peak-budget.
        kfp_step: Becomes the tag kfp.step, and names the job if no run name does. add_training fills it in.
        trial: As --trial. The model artifact then stays empty.
        chosen_limit: The memory_limit that add_training was given. KFP overwrites that input with the pod's limit.
        retry_memory: Makes this the first of two tries, with the second's most memory. add_training fills it in.
        second_try: Makes this the second try, with that much memory. add_training fills it in.
        kfp_workspace: The path of the workspace, if args or command name it. add_training fills it in.
    """
    inputs = dict(locals())
    from fitguard.kubeflow.train_step import run_train_step

    return run_train_step(inputs)


@dsl.component(base_image=DEFAULT_IMAGE, install_kfp_package=False)
def gate(  # type: ignore[no-untyped-def]
    exit_code: int = -1, summary: str = "", report: Input[HTML] = None, verdict: str = ""
):
    """Fails in place of a step that ran with defer_failure. Later steps should depend on this one.

    Args:
        exit_code: The train step's output of that name.
        summary: The train step's output of that name.
        report: In place of those two, a guarded component's fitguard_report.
        verdict: Or only its fitguard_verdict. Then any leak fails, whatever on_leak says.
    """
    import sys

    outcome = report.metadata if report else {}
    if exit_code < 0:
        exit_code = outcome.get("exit_code", {"leak": 23, "clean": 0, "inconclusive": 0}.get(verdict, -1))
    if exit_code < 0:
        print("fitguard: the gate has no outcome to go by. Connect its exit_code or its report.", file=sys.stderr)
        sys.exit(2)
    print(f"fitguard: {summary or outcome.get('summary') or verdict}", file=sys.stderr)
    if exit_code:
        sys.exit(int(exit_code))


@dsl.component(base_image=DEFAULT_IMAGE, install_kfp_package=False)
def choose_memory(
    max_memory: str,
    kfp_step: str = "",
    tracking_uri: str = "",
    experiment: str = "",
    run_name: str = "",
    project: str = "",
    kfp_run_id: str = "",
) -> str:
    """Gives the memory to ask for, as a Kubernetes quantity, from the job's runs in MLflow.

    Args:
        max_memory: The most to give. A job without a history gets that.
        kfp_step: As in the train step.
        tracking_uri: As in the train step.
        experiment: As in the train step.
        run_name: As in the train step.
        project: As in the train step. Only its [tool.fitguard] is read.
        kfp_run_id: It differs in each run, so that no cache can answer for this step.
    """
    inputs = dict(locals())
    from fitguard.kubeflow.memory_step import run_memory_step

    return run_memory_step(inputs)
