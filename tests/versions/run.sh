#!/usr/bin/env bash
# Runs the core tests in each environment that this folder describes, or in those that are named.
# Needs uv, and lets it find or fetch each Python.
set -euo pipefail
cd "$(dirname "$0")/../.."

declare -A pythons=([oldest]=3.10 [middle]=3.12 [newest]=3.13)
# Each client also meets a server of the other major version.
declare -A servers=([oldest]=newest [middle]=middle [newest]=oldest)
home=$PWD/build/versions

install() {
    local name=$1 resolution=highest
    [ "$name" = oldest ] && resolution=lowest-direct
    uv venv --quiet --allow-existing --python "${pythons[$name]}" "$home/$name"
    local add=(uv pip install --quiet --compile-bytecode --python "$home/$name/bin/python")
    "${add[@]}" --resolution "$resolution" -r "tests/versions/$name.txt" -r image/requirements.txt
    "${add[@]}" pytest pytest-xdist hypothesis
    "${add[@]}" --no-deps -e .
}

[ $# -gt 0 ] || set -- oldest middle newest
failed=()
for name in "$@"; do
    install "$name"
    install "${servers[$name]}"
    echo "== $name: Python ${pythons[$name]}," $(grep == "tests/versions/$name.txt")
    "$home/$name/bin/pytest" --quiet --numprocesses 2 --dist worksteal -m core \
        --server-python "$home/${servers[$name]}/bin/python" $(grep -rl 'mark\.core' tests --include '*.py') || failed+=("$name")
done
[ ${#failed[@]} -eq 0 ] || { echo "failed: ${failed[*]}"; exit 1; }
