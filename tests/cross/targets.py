"""Cross compilers, and for each a sysroot of the project's libraries with its own pkg-config."""

import os
import shlex
import zlib
from dataclasses import dataclass

from tests.support import REPO

from . import debian

LIBRARIES = ["libzstd-dev", "libzstd1", "libdrm-dev", "libdrm2", "libsqlite3-dev", "libsqlite3-0",
             "libcmocka-dev", "libcmocka0", "libncursesw6", "libtinfo6", "libncurses-dev"]

PKG_CONFIG = """#!/bin/sh
export PKG_CONFIG_SYSROOT_DIR={sysroot} PKG_CONFIG_LIBDIR={libraries}/pkgconfig PKG_CONFIG_PATH=
export PKG_CONFIG_ALLOW_SYSTEM_CFLAGS=1 PKG_CONFIG_ALLOW_SYSTEM_LIBS=1
exec pkg-config "$@"
"""


def make(build, *arguments):
    """Run the project's Makefile without the flags, such as a sanitizer's, of the calling make."""
    inherited = {"MAKEFLAGS", "MFLAGS", "MAKELEVEL", "CFLAGS", "CPPFLAGS", "LDFLAGS"}
    environment = {key: value for key, value in os.environ.items() if key not in inherited}
    debian.output("make", f"-j{len(os.sched_getaffinity(0))}", f"BUILD={build}", *arguments,
                  cwd=REPO, env=environment)


@dataclass(frozen=True)
class Target:
    name: str  # Debian's name for the architecture
    triplet: str
    qemu: str

    def compiler(self):
        debian.install([f"gcc-{self.triplet}", f"libc6-dev-{self.name}-cross"])
        return f"{self.triplet}-gcc"

    def sysroot(self):
        return debian.cached(f"sysroot-{self.name}-{zlib.crc32(repr(LIBRARIES).encode()):x}",
                             self._fill_sysroot)

    def _fill_sysroot(self, folder):
        with debian.Archive(self.name) as archive:
            archive.unpack(LIBRARIES, folder)
        # ncurses has its libraries in /lib, which on an installed system is the same as /usr/lib.
        libraries = folder / "usr/lib" / self.triplet
        for path in (folder / "lib" / self.triplet).iterdir():
            path.rename(libraries / path.name)
        for path in libraries.iterdir():
            if path.is_symlink() and (target := path.readlink()).is_absolute():
                path.unlink()
                path.symlink_to(target.name)
        wrapper = folder / "pkg-config"
        wrapper.write_text(PKG_CONFIG.format(
            sysroot=shlex.quote(str(folder)),
            libraries=shlex.quote(str(libraries))))
        wrapper.chmod(0o755)

    def make(self, build, *arguments):
        """Run the project's Makefile as a user would who builds for this target."""
        make(build, f"CC={self.compiler()}", f"PKG_CONFIG={self.sysroot()}/pkg-config", *arguments)

    def emulator(self):
        """The words to put before one of this target's programs to run it here."""
        debian.install(["qemu-user"])
        return [f"qemu-{self.qemu}", "-L", f"/usr/{self.triplet}",
                "-E", f"LD_LIBRARY_PATH={self.sysroot()}/usr/lib/{self.triplet}"]


TARGETS = {target.name: target for target in [
    Target("arm64", "aarch64-linux-gnu", "aarch64"),
    Target("armhf", "arm-linux-gnueabihf", "arm"),
    Target("s390x", "s390x-linux-gnu", "s390x"),
    Target("ppc64el", "powerpc64le-linux-gnu", "ppc64le"),
]}
