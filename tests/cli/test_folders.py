"""A folder as INPUT, many files at once, and a recording that is still being written."""
import os
import resource

from tests import planted
from tests.planted import USAGE, usage_rows
from tests.support import REC, Case, wait_for


class Folders(Case):
    def put(self, name, content):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def packed(self, seconds, **options):
        return planted.packed(self, planted.run_text(seconds, **options)).read_bytes()

    def test_a_folder_stands_for_the_recordings_in_it_and_below_it(self):
        self.put("all/a/x.pcrec", self.packed(3))
        self.put("all/b.txt", planted.run_text(2, run="f" * 32).encode())
        self.put("all/.x.pcrec.partial", b"rsync is not done with this")
        os.mkfifo(self.dir / "all/pipe")
        (self.dir / "all/a/circle").symlink_to("..")
        for _ in ("new", "with the database in the folder"):
            self.assertEqual(self.an("import", "all", "-o", "all/runs.db").stderr, "")
        self.assertEqual(self.rows(USAGE, "all/runs.db"), usage_rows(0, 3) + usage_rows(0, 2))
        self.assertRefused(self.an("cut", "all", "--run", 1, "-o", "all/a/x.pcrec", "--force",
                                   status=2), "is an input")

    def test_what_else_lies_in_a_ring_s_directory_or_below_it_is_no_fault(self):
        ring = self.new_name("")
        (ring / "dumps").mkdir(parents=True)
        (ring / "lost+found").mkdir(mode=0)
        self.addCleanup((ring / "lost+found").chmod, 0o700)
        planted.packed(self, planted.run_text(3)).rename(ring / "ring-0000000001.pcrec")
        for stray in "notes", "dumps/notes":
            (ring / stray).write_text("no recording\n")
        done = self.an("sql", "--csv", "SELECT count(*) AS runs FROM recordings", ring)
        self.assertEqual((done.stdout, done.stderr), ("runs\n1\n", ""))

    def test_an_unusable_file_in_a_folder_is_named_and_skipped(self):
        self.put("all/good.pcrec", self.packed(3))
        for content in (b"", b"\x1f\x8b packed", b"\1" * 999, b"@sample what\n"):
            self.put("all/bad.pcrec", content)
            for command in (["verify"], ["info"], ["report"]):
                self.assertIn("all/bad.pcrec", self.an(*command, "all", status=3).stderr)
            self.assertEqual(self.rows(USAGE, "all", status=3), usage_rows(0, 3))
            self.assertEqual(self.rows("SELECT * FROM problems", "all", status=3), [])
        (self.dir / "all/good.pcrec").unlink()
        self.assertIn("no recording", self.an("report", "all", status=2).stderr)

    def test_files_need_no_descriptor_each(self):
        whole = self.write(self.packed(200))
        for second in range(0, 200, 5):
            cut = self.an("cut", whole, "--from", second, "--to", second + 5, "-o", "-",
                          binary=True)
            self.put(f"ring/ring-{second // 5:010}.pcrec", cut.stdout)
        self.assertEqual(self.rows(USAGE, "ring", preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_NOFILE, (20, 20))), usage_rows(0, 200))

    def test_a_ring_s_saved_files_are_read_but_do_not_hide_a_crash(self):
        whole = self.write(self.packed(200))
        early, late = (self.an("cut", whole, option, 100, "-o", "-", binary=True).stdout
                       for option in ("--to", "--from"))
        self.put("ring/saved-0000000000.pcrec", early)
        self.put("ring/saved-0000000001.pcrec", late)
        self.put("ring/ring-0000000007.pcrec", late[:-17])  # without the piece that ends a run
        self.put("ring/notes", b"not ours")
        self.assertEqual(self.rows(USAGE, "ring"), usage_rows(0, 200))
        self.assertEqual(self.value("SELECT complete FROM recordings", "ring"), 0)

    def test_a_recording_that_is_being_written_is_not_called_killed(self):
        tree = self.tree()
        tree.file("x", "1\n")
        for name, options in (("file", []), ("ring", ["--ring", "1M"])):
            recorder = self.start(REC, "--root", tree.path, "-s", "none", "-f", "/x", "-o", name,
                                  *options)
            wait_for(lambda: not self.an("info", name, status=None).returncode, "a first sample")
            for command in ("report", "verify"):
                done = self.an(command, name, status=(0, 3))
                self.assertIn("still being written", done.stdout + done.stderr)
                self.assertNotIn("killed", done.stdout + done.stderr)
            recorder.kill()
            recorder.wait()
            self.assertIn("killed", self.an("report", name).stderr)
