#!/usr/bin/env bash
# Makes the image $1, a stand-in for python:3.11-slim-bookworm, from Debian's packages. Needs root and debootstrap.
set -euo pipefail

docker image inspect "$1" > /dev/null 2>&1 && exit
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
debootstrap --variant=minbase --include=python3,python3-pip,python-is-python3 bookworm "$root" > /dev/null
# These name the mirror and the name server of the machine that made the image.
rm -rf "$root"/etc/apt/sources.list "$root"/etc/resolv.conf "$root"/var/lib/apt/lists/* "$root"/var/log/*
rm -rf "$root"/var/cache/apt "$root"/usr/share/{doc,locale,man} "$root"/usr/lib/python3*/EXTERNALLY-MANAGED
tar -C "$root" -c . | docker import --change 'ENV PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin LANG=C.UTF-8' - "$1"
