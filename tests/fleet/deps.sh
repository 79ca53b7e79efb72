#!/bin/sh
# Installs what is missing for `make test-fleet`: Java, mypy, rsync and zstd from Debian, and in the
# folder $1 Spark and DuckDB from conda-forge. Spark runs on the system's Python, and needs neither
# pandas nor Arrow here, so only the packages that are named are installed.
# What cannot be installed is named, and the tests are then skipped visibly.
set -eu

missing=
command -v java >/dev/null || missing="$missing openjdk-17-jre-headless"
for program in mypy rsync zstd; do
	command -v $program >/dev/null || missing="$missing $program"
done
if [ -n "$missing" ] && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
	apt-get update -qq
	# shellcheck disable=SC2086
	DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing >/dev/null
elif [ -n "$missing" ]; then
	echo "For the fleet tests, install:$missing" >&2
fi

if [ -x "$1/bin/duckdb" ] && [ -d "$1/pyspark" ]; then
	:
elif command -v micromamba >/dev/null; then
	mkdir -p "$(dirname "$1")"
	micromamba create --yes --quiet --prefix "$(realpath "$1")" --override-channels \
		--channel conda-forge --no-deps pyspark=4.1.2 py4j=0.10.9.9 \
		duckdb-cli=1.5.1 libduckdb=1.5.1 icu=78 libstdcxx libgcc
else
	echo "For the tests with Spark and DuckDB, install micromamba." >&2
fi
