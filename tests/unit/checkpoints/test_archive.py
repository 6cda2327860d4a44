import pytest

from fitguard.checkpoints.archive import Archive, DamagedError, write_archive
from fitguard.errors import UsageError


def test_a_checkpoint_with_any_byte_changed_is_damaged_or_unharmed(tmp_path):
    path = tmp_path / "saved.ckpt"
    write_archive(path, {"epochs": [0]}, {"model": [[1.5, 2.5]]})
    content = path.read_bytes()
    for index in range(len(content)):
        path.write_bytes(content[:index] + bytes([content[index] ^ 0x55]) + content[index + 1 :])
        try:
            archive = Archive(path)
        except DamagedError:
            continue
        assert (archive.state["epochs"], [each.tolist() for each in archive.arrays("model")]) == ([0], [[1.5, 2.5]])


def test_a_newer_checkpoint_is_refused(tmp_path):
    write_archive(tmp_path / "saved.ckpt", {"format": 2}, {})
    with pytest.raises(UsageError, match="checkpoint format 2"):
        Archive(tmp_path / "saved.ckpt")
