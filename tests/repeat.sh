#!/bin/sh
# repeat.sh TIMES COMMAND…: runs the command again and again while every CPU is loaded, up to its first failure.
set -eu

times=$1
shift

burners=
# shellcheck disable=SC2086 # one word for each process
trap 'kill $burners' EXIT
trap 'exit 1' HUP INT TERM
for _ in $(seq "$(nproc)"); do
    # It also ends by itself if this script is killed outright.
    while kill -0 $$ 2>/dev/null; do :; done &
    burners="$burners $!"
done

for round in $(seq "$times"); do
    echo "Round $round of $times"
    "$@"
done
echo "$times passed, 0 failed"
