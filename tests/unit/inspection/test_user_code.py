import sys
from types import ModuleType

import pytest

from fitguard.source.user_code import _launched_by, is_user_file, user_files


def test_a_second_scan_of_as_many_modules_as_tensorflow_loads_is_answered_from_the_cache(monkeypatch):
    for number in range(6000):
        module = ModuleType(f"library_{number}")
        module.__file__ = f"/site-packages/library_{number}.py"
        monkeypatch.setitem(sys.modules, module.__name__, module)
    is_user_file.cache_clear()
    first = user_files()
    misses = is_user_file.cache_info().misses
    assert user_files() == first
    assert __file__ in first
    assert is_user_file.cache_info().misses == misses


@pytest.mark.parametrize(
    ("script", "is_launcher"),
    [
        ("import re, sys\nfrom shop import main\nsys.argv[0] = re.sub('a', '', sys.argv[0])\nsys.exit(main())", True),
        ("import sys, shop\nshop.main(sys.argv[1:])", True),
        ("import shop\nshop.read('rows.csv')", False),
        ("import shop\nwhile True:\n    shop.step()", False),
    ],
)
def test_a_short_script_that_works_with_a_library_does_not_make_it_the_users(tmp_path, script, is_launcher):
    (tmp_path / "start").write_text(script)
    assert ("shop" in _launched_by(compile(script, str(tmp_path / "start"), "exec"))) == is_launcher
