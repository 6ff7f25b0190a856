#!/bin/sh
# Installs what is missing of the packages in the given lists. Without apt it only names them.
set -eu

wanted=$(sed 's/#.*//' "$@" | xargs)

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This system has no apt, so nothing was installed. Weft needs what Debian calls:"
    sed -n 's/^[^#]/  &/p' "$@"
    exit 0
fi

missing=
for package in $wanted; do
    # shellcheck disable=SC2016 # the field is dpkg-query's
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

as_root() {
    if [ "$(id -u)" -eq 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "There is no sudo. As root, run: apt-get install$missing" >&2
        exit 1
    fi
}

echo "Installing:$missing"
# One broken source fails the update, though the others may hold all that is needed.
as_root apt-get update -qq || echo "apt-get update failed; trying the lists at hand" >&2
# shellcheck disable=SC2086 # one word for each package
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o DPkg::Lock::Timeout=300 $missing
