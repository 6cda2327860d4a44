"""Fills in the fields that a stored record lacks, from what stood for them when it was written."""

import re

import msgspec

from fitguard.journal.enums import Unit
from fitguard.journal.observations import Event
from fitguard.journal.records import NO_PHASE, Inspection, Phase, Record, Sample

_TRACED = re.compile(r"`(?P<function>.+?)` is traced again for each new (?P<change>.+?) of `(?P<argument>.+?)`")


class _Flags(msgspec.Struct):
    """What stood for a phase, beside a `process` such as "PID/3" for the third stretch of predictions."""

    by_time: bool = False
    by_call: bool = False
    loop: int = 0


MIGRATED_FIELDS = _Flags.__struct_fields__


def migrated(record: Record, line: bytes) -> Record:
    if isinstance(record, Sample) and record.phase is NO_PHASE:
        flags = msgspec.json.decode(line, type=_Flags)
        record.process, number = _split(record.process)
        unit = Unit.CALL if flags.by_call else Unit.SECOND if flags.by_time else Unit.STEP
        record.phase = Phase(number=number, unit=unit, site=flags.loop)
    elif isinstance(record, Inspection):
        if "/" in record.process:
            record.process, record.phase = _split(record.process)
        record.events = [(_with_fields(event), times) for event, times in record.events]
    return record


def _split(name: str) -> tuple[str, int]:
    process, _, number = name.partition("/")
    return process, int(number) if number.isdecimal() else 0


def _with_fields(event: Event) -> Event:
    traced = None if event.function else _TRACED.match(event.detail)
    return msgspec.structs.replace(event, **traced.groupdict()) if traced else event
