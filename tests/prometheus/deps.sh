#!/bin/sh
# Installs what is missing for `make test-prometheus`. Debian's packages would start services that
# listen on every address, so their programs are only unpacked, into the folder $1.
# What cannot be installed is named, and its tests are then skipped visibly.
set -eu

PATH="$1/usr/bin:$PATH"
missing=
command -v prometheus >/dev/null && command -v promtool >/dev/null || missing="$missing prometheus"
command -v prometheus-node-exporter >/dev/null || missing="$missing prometheus-node-exporter"
if [ -z "$missing" ]; then
	exit 0
elif ! command -v apt-get >/dev/null; then
	echo "For the tests with Prometheus, install:$missing" >&2
	exit 0
fi

[ "$(id -u)" != 0 ] || apt-get update -qq
mkdir -p "$1"
cd "$1"
# shellcheck disable=SC2086
apt-get download -qq -o APT::Sandbox::User="$(id -un)" $missing
for package in ./*.deb; do
	dpkg-deb --extract "$package" .
	rm "$package"
done
