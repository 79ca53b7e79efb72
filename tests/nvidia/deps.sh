#!/bin/sh
# Installs NVIDIA's header and stub library, which are under NVIDIA's licence, in the folder $1.
# If that is not possible, the tests that need them are skipped visibly.
set -eu

if [ -d "$1/conda-meta" ]; then
	:
elif command -v micromamba >/dev/null; then
	mkdir -p "$(dirname "$1")"
	micromamba create --yes --quiet --prefix "$(realpath "$1")" --override-channels \
		--channel conda-forge --no-deps cuda-nvml-dev=13.2.51
else
	echo "For the tests against NVIDIA's header, install micromamba." >&2
fi
