import runpy

from harness import ROOT


def test_generated_files_match_the_code():
    for name, text in runpy.run_path(str(ROOT / "scripts/generate.py"))["generated_files"]().items():
        assert (ROOT / name).read_text() == text, f"{name} has drifted: run `make generate`"
