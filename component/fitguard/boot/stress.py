"""The process that `fitguard stress` starts."""

import gc
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from fitguard.boot.current import recorder
from fitguard.journal.enums import StopReason
from fitguard.recorder.reporter import stop_script
from fitguard.recorder.rounds import run_rounds
from fitguard.recorder.ticker import Driver
from fitguard.sizes import format_change, format_size


def _load(home: str, name: str) -> Callable[[], object]:
    if home.lower().endswith(".py"):
        path = Path(home).resolve()
        sys.path[0] = str(path.parent)
        spec = importlib.util.spec_from_loader(path.stem, importlib.machinery.SourceFileLoader(path.stem, str(path)))
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        sys.modules[path.stem] = module
        spec.loader.exec_module(module)
    else:
        module = importlib.import_module(home)
    function: Callable[[], object] | None = getattr(module, name, None)
    if function is None or not callable(function):
        stop_script(recorder.reporter, StopReason.REFUSED, f"{home} has no function {name!r}. Check the name.")
    return function


def main(home: str, name: str, iterations: int, epochs: int, clear: bool) -> None:
    ticker = recorder.training()
    assert ticker, "started by `fitguard stress` only"
    sys.argv = [home]  # The file may parse its arguments when it is imported.
    with ticker.driven_by(Driver.ROUNDS):  # It may train as it is imported.
        function = _load(home, name)
    tidy = recorder.cleaner.clear if clear else gc.collect
    rounds = run_rounds(function, ticker, tidy, iterations=iterations, epochs=epochs)
    levels: list[int] = []
    with Progress(
        console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty(), auto_refresh=False
    ) as bar:
        calls = bar.add_task("calls", total=iterations * epochs)
        for sample in rounds:
            if sample is None:
                bar.update(calls, advance=1, refresh=True)
                continue
            levels.append(sample.held)
            change = format_change(levels[-1] - levels[-2]) if len(levels) > 1 else "warm-up"
            print(f"round {len(levels)}/{epochs}: {format_size(levels[-1])} ({change}{', traced' * sample.traced})")
    print(f"total since round 1: {format_change(levels[-1] - levels[0])}")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), sys.argv[5] == "clear")
