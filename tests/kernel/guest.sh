#!/bin/sh
# Runs inside the machine that test_cgroup_v2.py boots: each case in a cgroup of its own, as Kubernetes would set it up.
bin=$1
cd /mnt/results || exit
mkswap /dev/vda && swapon /dev/vda
echo +memory > /sys/fs/cgroup/cgroup.subtree_control

case_in_cgroup() {
    name=$1 group=/sys/fs/cgroup/$1
    mkdir "$group" "$name"
    echo 1 > "$group/memory.oom.group"
    echo "$2" > "$group/memory.max"
    echo "$3" > "$group/memory.high"
    echo "$4" > "$group/memory.swap.max"
    shift 4
    CGROUP=$group sh -c 'echo $$ > "$CGROUP/cgroup.procs"; exec "$@"' - "$@" > "$name/log" 2>&1
    echo $? > "$name/status"
    cat "$group/memory.events" > "$name/memory.events"
}

guarded() {
    case_in_cgroup "$1" "$2" "$3" "$4" "$bin/fitguard" exec --tracking-uri http://127.0.0.1:1 --output "$1/out" \
        -- "$bin/python" train.py "$5"
}

case_in_cgroup unguarded 400M max 0 "$bin/python" train.py leak
guarded limit 400M max 0 leak
guarded high 2G 400M 0 leak
guarded resized 400M max 0 resize
guarded swap 400M max 1G fit

use() {
    case_in_cgroup "$1" "$2" max 1G "$bin/python" kept_use.py "$3"
}

use use-plain max 0
echo always > /sys/kernel/mm/transparent_hugepage/enabled
use use-huge-pages max 0
echo never > /sys/kernel/mm/transparent_hugepage/enabled
use use-some-swap 250M 120
use use-much-swap 250M 260
echo y > /sys/kernel/mm/lru_gen/enabled
cat /sys/kernel/mm/lru_gen/enabled > generations
use use-generations max 0
use use-generations-some-swap 250M 120
use use-generations-much-swap 250M 260
