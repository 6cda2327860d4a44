import shlex

import pytest

from fitguard.supervisor.job import Job, Kind


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("torchrun --nproc_per_node 2 --rdzv-backend c10d train.py --config a.py", "train.py"),
        ("torchrun --standalone --nproc-per-node=gpu -m shop.train", "shop.train"),
        ("accelerate launch --config_file two.yaml --multi_gpu src/train.py", "src/train.py"),
        ("uv run --with numpy --python 3.12 train.py", "train.py"),
        ("uv run --extra gpu shop-train rate=1", "shop-train"),
        ("uv run --project ml python -m shop.train", "shop.train"),
        ("python -X importtime -W ignore train.py", "train.py"),
        ("/opt/bin/python3.11 -m torch.distributed.run --nnodes 1 train.py", "train.py"),
        ("SEED=1 nohup timeout 8h conda run -n ml python -u train", "train"),
        ("papermill in.ipynb out.ipynb", "in.ipynb"),
        ("A=1 /usr/bin/python3.11 -u -m shop.train", "shop.train"),
        ("bash -e run.sh train.py", "run.sh"),
        ("sh -ec 'cd app && python train.py > log'", "train.py"),
        ("shop-train --config setup.py", "shop-train"),
        ("python -c 'print(1)'", "python"),
    ],
)
def test_a_job_is_named_for_the_users_script(command, name):
    target, *arguments = shlex.split(command)
    assert Job(target=target, arguments=arguments, kind=Kind.PROGRAM).name == name


def test_a_launcher_that_is_run_as_a_module_is_looked_past_too():
    assert Job(target="torch.distributed.run", arguments=["train.py"], kind=Kind.MODULE).name == "train.py"
    assert Job(target="shop.train", arguments=["a.py"], kind=Kind.MODULE).name == "shop.train"
