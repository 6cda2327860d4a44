"""In a trial: turns the script's writes away from the user's files, into a folder that is thrown away.

A file that was there before the trial is never changed or removed. Once training has begun, no new one is made either.
The script reads back what it has written, so that it goes on as it would.
"""

import builtins
import io
import os
import shutil
import stat
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import wrapt

from fitguard.frameworks.patching import wrap_method
from fitguard.frameworks.private_names import exists, owner_of

# What writes in compiled code, where `open` never sees it: by module, the function and its path's position and name.
_SAVES = {
    "keras": [(f"Model.{name}", 1, "filepath") for name in ("save", "save_weights", "export")],
    "tf_keras": [(f"Model.{name}", 1, "filepath") for name in ("save", "save_weights", "export")],
    "tensorflow.python.saved_model.save": [("save_and_return_nodes", 1, "export_dir")],
    "tensorflow": [("train.Checkpoint.save", 1, "file_prefix"), ("train.Checkpoint.write", 1, "file_prefix")],
    "torch": [("save", 1, "f")],
    "safetensors.torch": [("save_file", 1, "filename")],
    "xgboost": [("Booster.save_model", 1, "fname")],
    "pyarrow.parquet": [("ParquetWriter.__init__", 1, "where")],
}
_LOADS = {
    "keras": [("Model.load_weights", 1, "filepath")],
    "tf_keras": [("Model.load_weights", 1, "filepath")],
    "tensorflow": [("train.Checkpoint.restore", 1, "save_path"), ("train.Checkpoint.read", 1, "save_path")],
}
# The savers that also make folders or remove older checkpoints do nothing at all.
_SKIPPED = {
    "tensorflow": ["train.CheckpointManager.save", "io.gfile.rmtree", "io.gfile.remove"],
    "transformers.trainer": ["Trainer._save_checkpoint", "Trainer.save_model"],
    "transformers.modeling_utils": ["PreTrainedModel.save_pretrained"],
    "lightning.pytorch.trainer.trainer": ["Trainer.save_checkpoint"],
    "pytorch_lightning.trainer.trainer": ["Trainer.save_checkpoint"],
    "orbax.checkpoint": ["CheckpointManager.save", "Checkpointer.save", "AsyncCheckpointer.save"],
}
_SYSTEM_FOLDERS = ("/dev/", "/proc/", "/sys/")


class TrialWrites:
    def __init__(self, folder: str, began: float, is_training: Callable[[], bool]) -> None:
        """All processes of the trial share `folder`. Ours beside it, such as the journal, are left alone."""
        self._folder = folder
        self._began = began
        self._is_training = is_training
        self._free = [*_SYSTEM_FOLDERS, os.path.dirname(folder) + os.sep]
        self._own: set[str] = set()
        self._removed: set[str] = set()
        self._stat = os.stat

    def install(self) -> None:
        sys.addaudithook(self._note_temporary)
        for module in (builtins, io):
            wrap_method(module, "open", self._open)
        wrap_method(os, "stat", partial(self._redirect, self._for_reading, 0, "path"))
        for name in ("remove", "unlink"):
            wrap_method(os, name, self._remove)
        for name in ("rename", "replace"):
            wrap_method(os, name, self._rename)
        wrap_method(os, "mkdir", self._mkdir)
        wrap_method(shutil, "rmtree", self._remove_tree)
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            able.update([getattr(os, original.__name__) for original in able if hasattr(os, original.__name__)])
        for library in {*_SAVES, *_LOADS, *_SKIPPED, "h5py"}:
            wrapt.register_post_import_hook(partial(self._patch, library), library)

    def _patch(self, library: str, module: ModuleType) -> None:
        hooks: list[tuple[str, Callable[..., Any]]] = [(name, _skip) for name in _SKIPPED.get(library, ())]
        for table, choose in ((_SAVES, self._for_saving), (_LOADS, self._for_reading)):
            for name, position, parameter in table.get(library, ()):
                hooks.append((name, partial(self._redirect, choose, position, parameter)))
        if library == "h5py":
            hooks.append(("File.__init__", self._open_hdf5))
        for name, hook in hooks:
            if exists(f"{library}:{name}"):
                wrap_method(*owner_of(f"{library}:{name}"), hook)

    def _note_temporary(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("tempfile.mkstemp", "tempfile.mkdtemp"):
            self._free.append(os.fsdecode(arguments[0]))

    def _stand_in(self, path: Any) -> str | None:
        """None for what is not a path, or is no concern of ours."""
        if not isinstance(path, (str, bytes, os.PathLike)):
            return None
        whole = os.path.abspath(os.fsdecode(path))
        return None if whole.startswith(tuple(self._free)) else self._folder + whole

    def _exists(self, path: str) -> bool:
        try:
            self._stat(path)
        except (OSError, ValueError):
            return False
        return True

    def _is_users(self, path: Any) -> bool:
        """Whether it is a file or folder that the trial has not made."""
        whole = os.path.abspath(os.fsdecode(path))
        if whole in self._own or not self._exists(whole):
            return False
        facts = self._stat(whole)
        return stat.S_ISDIR(facts.st_mode) or (stat.S_ISREG(facts.st_mode) and facts.st_ctime < self._began)

    def _for_reading(self, path: Any) -> Any:
        other = self._stand_in(path)
        # TensorFlow names a checkpoint by the start of its files' names.
        is_there = other and (self._exists(f"{other}.index") or (self._exists(other) and not os.path.isdir(other)))
        return other if is_there else path

    def _for_saving(self, path: Any) -> Any:
        other = self._stand_in(path)
        if other:
            os.makedirs(os.path.dirname(other), exist_ok=True)
        return other or path

    def _for_writing(self, path: Any, *, keeps_content: bool = False) -> Any:
        other = self._stand_in(path)
        if other is None or self._exists(other):
            return other or path
        is_new = not self._exists(path)
        if not (self._is_users(path) or (is_new and self._is_training())):
            return path
        self._for_saving(path)
        if keeps_content and not is_new:
            shutil.copyfile(path, other)
        return other

    def _redirect(
        self,
        choose: Callable[[Any], Any],
        position: int,
        name: str,
        original: Callable[..., Any],
        /,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        if kwargs.get("dir_fd") is None and position < len(args):
            args = (*args[:position], choose(args[position]), *args[position + 1 :])
        elif name in kwargs:
            kwargs[name] = choose(kwargs[name])
        return original(*args, **kwargs)

    def _open(self, original: Callable[..., Any], /, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        return original(file if kwargs.get("opener") else self._for_mode(file, mode), mode, *args, **kwargs)

    def _open_hdf5(
        self, original: Callable[..., Any], /, own: Any, name: Any, mode: Any = "r", *args: Any, **kwargs: Any
    ) -> Any:
        return original(own, self._for_mode(name, mode or "r"), mode, *args, **kwargs)

    def _for_mode(self, path: Any, mode: str) -> Any:
        if set(mode).isdisjoint("wxa+"):
            return self._for_reading(path)
        return self._for_writing(path, keeps_content="w" not in mode)

    def _remove(self, original: Callable[..., Any], /, path: Any, **kwargs: Any) -> None:
        target = path if kwargs.get("dir_fd") is not None else self._for_reading(path)
        if kwargs.get("dir_fd") is not None or not (self._stand_in(target) and self._is_users(target)):
            original(target, **kwargs)

    def _remove_tree(self, original: Callable[..., Any], /, path: Any, *args: Any, **kwargs: Any) -> None:
        if self._stand_in(path) and self._is_users(path):
            self._removed.add(os.path.abspath(path))
        else:
            original(path, *args, **kwargs)

    def _mkdir(self, original: Callable[..., Any], /, path: Any, *args: Any, **kwargs: Any) -> None:
        whole = os.path.abspath(os.fsdecode(path))
        if not any(f"{whole}/".startswith(f"{removed}/") for removed in self._removed) or not self._exists(whole):
            original(path, *args, **kwargs)
            self._own.add(whole)

    def _rename(self, original: Callable[..., Any], /, src: Any, dst: Any, **kwargs: Any) -> None:
        source = self._for_reading(src)
        target = self._for_writing(dst) if source is src else self._for_saving(dst)
        if self._stand_in(source) and self._is_users(source):
            if os.path.isfile(source):
                shutil.copyfile(source, self._for_saving(dst))
        elif target is dst and source is src:
            original(src, dst, **kwargs)
        else:
            self._move(source, target)

    def _move(self, source: Any, target: Any) -> None:
        """Our folder may be on another volume."""
        if os.path.isdir(source):
            shutil.copytree(source, target, dirs_exist_ok=True)
            shutil.rmtree(source)
        else:
            shutil.copyfile(source, target)
            os.unlink(source)


def _skip(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
    pass
