#!/bin/sh
# Installs what is missing for `make`, `make demo` and `make test`, or says what to install.
set -eu

# What is needed, then its packages (joined by commas) under each package manager.
NEEDS='
need        apt-get         dnf              pacman     apk                       zypper
compiler    gcc,libc6-dev   gcc,glibc-devel  gcc        build-base,linux-headers  gcc,glibc-devel
pkg-config  pkg-config      pkgconf          pkgconf    pkgconf                   pkg-config
python3     python3         python3          python     python3                   python3
libzstd     libzstd-dev     libzstd-devel    zstd       zstd-dev                  libzstd-devel
libdrm      libdrm-dev      libdrm-devel     libdrm     libdrm-dev                libdrm-devel
sqlite3     libsqlite3-dev  sqlite-devel     sqlite     sqlite-dev                sqlite3-devel
ncursesw    libncurses-dev  ncurses-devel    ncurses    ncurses-dev               ncurses-devel
tmux        tmux            tmux             tmux       tmux                      tmux
zstd        zstd            zstd             zstd       zstd                      zstd
cmocka      libcmocka-dev   libcmocka-devel  cmocka     cmocka-dev                libcmocka-devel
'

# Each package manager, and its words for installing without questions.
MANAGERS='
apt-get  install --yes --no-install-recommends -oDPkg::Lock::Timeout=300
dnf      install --assumeyes
pacman   --sync --needed --noconfirm
apk      add
zypper   --non-interactive install
'

has_command() {
	command -v "$1" >/dev/null
}

# cell TABLE ROW [COLUMN]: one cell by its heading, or else all of the row after its name.
cell() {
	echo "$1" | awk -v row="$2" -v column="${3:-}" '
		NR == 2 { for (i = 1; i <= NF; i++) if ($i == column) wanted = i }
		$1 == row { if (wanted) $0 = $wanted; else sub(/^[^ ]+ +/, ""); print }'
}

row_names() {
	echo "$1" | awk 'NF && $1 != "need" { print $1 }'
}

is_present() {
	# shellcheck disable=SC2086 # CC and PKG_CONFIG may be several words, as in make
	case $1 in
	compiler) printf '#include <stdio.h>\n#include <linux/perf_event.h>\n' | ${CC:-cc} -E - ;;
	pkg-config) ${PKG_CONFIG:-pkg-config} --version ;;
	python3 | tmux | zstd) has_command "$1" ;;
	*) ${PKG_CONFIG:-pkg-config} --exists "$1" ;;
	esac >/dev/null 2>&1
}

find_missing() {
	missing=
	for need in $(row_names "$NEEDS"); do
		is_present "$need" || missing="$missing $need"
	done
}

find_manager() {
	for manager in $(row_names "$MANAGERS"); do
		! has_command "$manager" || return 0
	done
	return 1
}

give_up() {
	printf '%s\n' "$@" >&2
	exit 1
}

find_missing
[ "$missing" ] || exit 0
find_manager || give_up "No package manager that this script knows was found." \
	"Install these, the libraries with their headers:$missing"

install="$manager $(cell "$MANAGERS" "$manager")"
for need in $missing; do
	install="$install $(cell "$NEEDS" "$need" "$manager" | tr , ' ')"
done

as_root=
if [ "$(id -u)" != 0 ]; then
	has_command sudo || give_up "Missing:$missing. Run this as root:" "  $install"
	as_root=sudo
fi

echo "Missing:$missing. Running: ${as_root:+sudo }$install" >&2
# A new machine has no package lists. One unreachable source need not stop the installation.
[ "$manager" != apt-get ] || $as_root apt-get -qq update || true
# shellcheck disable=SC2086 # a command and its arguments
$as_root $install || give_up "That failed. Run this as root:" "  $install"

find_missing
[ -z "$missing" ] || give_up "Still not found after installing:$missing"
