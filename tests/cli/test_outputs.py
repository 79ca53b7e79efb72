"""Which files pcap-an replaces, where it keeps temporary ones, and which host a recording names."""
import gzip
import os

from tests.support import AN, FIXTURES, REC, Case, needs_root

RECORDING = FIXTURES / "two-pastes.txt"
WRITERS = [["report", "--html"], ["export", "--perfetto"]]


class Replacing(Case):
    def output_of(self, command, option):
        return self.an(command, RECORDING, option, "-", binary=True).stdout

    def test_a_file_of_another_kind_needs_force(self):
        ours = [self.output_of(*writer) for writer in WRITERS]
        for (command, option), own, other in zip(WRITERS, ours, reversed(ours)):
            for content in (gzip.compress(RECORDING.read_bytes()), b"my notes\n", other,
                            b"<!DOCTYPE html>\n<html>my own page</html>", b"\x0a\x02\x50\x01"):
                with self.subTest(option, content=content[:20]):
                    path = self.write(content, ".out")
                    self.assertRefused(self.an(command, RECORDING, option, path, status=2),
                                       "exists", "--force")
                    self.assertEqual(path.read_bytes(), content)
                    self.an(command, RECORDING, option, path, "--force")
                    self.assertEqual(path.read_bytes(), own)

    def test_an_empty_file_or_an_earlier_output_of_the_same_kind_is_replaced(self):
        for command, option in WRITERS:
            path = self.write(b"", ".out")
            self.an(command, FIXTURES / "hang.pcrec", option, path)
            self.an(command, RECORDING, option, path)
            self.assertEqual(path.read_bytes(), self.output_of(command, option))


class TemporaryFiles(Case):
    def test_a_folder_that_does_not_work_is_named(self):
        env = dict(os.environ, TMPDIR=str(self.dir / "absent"))
        for args, options in (([RECORDING], {}), (["-"], dict(input=RECORDING.read_text()))):
            self.assertRefused(self.an("verify", *args, env=env, status=2, **options),
                               str(self.dir / "absent"), "TMPDIR")

    @needs_root
    def test_a_pipe_is_read_where_only_tmpdir_can_be_written(self):
        script = ('mount -t tmpfs x "$PWD" && mount -o bind,ro /var/tmp /var/tmp && '
                  'mount --rbind /tmp /tmp && mount -o remount,bind,ro /tmp && '
                  '! touch /tmp/probe 2>/dev/null && TMPDIR="$PWD" "$@"')
        done = self.run_program(*self.with_own_mounts(script), AN, "sql", "--csv",
                                "SELECT busy_ns FROM gpu_totals", "-", input=RECORDING.read_text())
        self.assertEqual(done.stdout, "busy_ns\n500000000\n")


class HostName(Case):
    def host_of(self, path):
        return self.value("SELECT host FROM recordings", path)

    def test_the_option_overrides_the_kernel_s_name(self):
        machine = self.tree()
        machine.file("/sys/value", "1\n")
        self.assertEqual(self.host_of(self.record("--root", machine.path, "--host", "node 7",
                                                  "-f", "/sys/value", "-d", "10ms")), "node 7")

    @needs_root
    def test_a_container_that_sees_the_host_s_proc_does_not_record_its_own_name(self):
        host = self.tree()
        script = f'hostname pod-1234 && mount --rbind /proc {host.path}/proc && exec "$@"'
        unshare, *rest = self.with_own_mounts(script)

        def record():
            path = self.new_name(".pcrec")
            done = self.run_program(unshare, "-u", *rest, REC, "--root", host.path, "-s", "none",
                                    "-f", "/proc/uptime", "-d", "10ms", "-o", path)
            return self.host_of(path), "--host NAME" in done.stderr
        self.assertEqual(record(), (None, True))
        host.file("/etc/hostname", "# set by the installer\r\n\r\nrack4-node7\r\n")
        self.assertEqual(record(), ("rack4-node7", False))
