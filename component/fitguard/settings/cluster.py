"""A run's place in something larger: a `tf.distribute` job, as TF_CONFIG gives it, or a pipeline."""

import hashlib

import msgspec

from fitguard.errors import UsageError


class Member(msgspec.Struct, frozen=True, kw_only=True):
    """One task of a distributed job."""

    # Such as "worker-1".
    name: str
    # The same for all members of a job, and for a later job at the same addresses.
    job: str
    # The members whose scripts come to an end, the chief or first worker first. The others run until they are killed.
    finishers: list[str]

    @property
    def role(self) -> str:
        return self.name.rpartition("-")[0]

    @property
    def leads(self) -> bool:
        return self.name == self.finishers[0]


class _Task(msgspec.Struct):
    """The `task` of TF_CONFIG."""

    type: str = ""
    index: int = 0


class _Config(msgspec.Struct):
    """The part of TF_CONFIG that fitguard reads."""

    cluster: dict[str, list[str] | dict[str, str]] = {}
    task: _Task = msgspec.field(default_factory=_Task)


def read_member(tf_config: str) -> Member | None:
    """Reads TF_CONFIG's text. None for a job of one task."""
    try:
        config = msgspec.json.decode(tf_config.strip() or "{}", type=_Config, strict=False)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise UsageError(f"TF_CONFIG cannot be read ({error})") from None
    names = {role: [f"{role}-{index}" for index in _indices(tasks)] for role, tasks in config.cluster.items()}
    own = f"{config.task.type}-{config.task.index}"
    trainers = [name for role in ("chief", "master", "worker") for name in names.get(role, ())]
    if not config.task.type or not trainers or len({own, *(name for group in names.values() for name in group)}) == 1:
        return None
    return Member(
        name=own,
        job=hashlib.sha256(msgspec.json.encode(config.cluster, order="sorted")).hexdigest()[:16],
        # Beside parameter servers, the workers are servers too, and only the chief runs the training loop.
        finishers=trainers[:1] if names.get("ps") else trainers,
    )


def _indices(tasks: list[str] | dict[str, str]) -> list[int] | list[str]:
    return list(range(len(tasks))) if isinstance(tasks, list) else sorted(tasks)


class PipelineStep(msgspec.Struct, frozen=True, kw_only=True):
    """A run's place in a run of a pipeline."""

    pipeline_id: str
    pipeline_name: str
    name: str
    # The same for both tries of a step, and different for each round of a loop.
    key: str
    is_second_try: bool = False
