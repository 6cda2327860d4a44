import sys
from types import ModuleType

from fitguard.source.user_code import is_user_file, user_files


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
