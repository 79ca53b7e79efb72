"""Opens through other inodes than those in the host's /dev, on the real DRM core."""
from tests.kernel.test_short_clients import run_on_counted_time
from tests.support import Case

# A "container" has a node of its own in /dev/dri. In "elsewhere" that name is only a link, to a
# node that nothing watches. The recorder may take 1 s to find a container, so its clients start
# after 2 s. "parallel" opens the host's node from eight processes at once, also while the recorder
# is stopped. The guest stalls at times just after its boot, so the two runs whose figures are
# compared do not come first.
SCRIPT = """
cd /tmp
cat >contain <<'END'
mount -t tmpfs none /dev
mkdir /dev/dri
mknod $1 c 226 128
[ -e /dev/dri/renderD128 ] || ln -s $1 /dev/dri/renderD128
sleep 2
shift
exec short-clients "$@"
END
record() {
    pcap-rec -s gpu -o $1.pcrec & recorder=$!
    until pcap-rec -o $1.pcrec --mark go 2>/dev/null; do sleep 0.1; done
    eval "$2" >$1
    kill $recorder
    wait $recorder
}
burst() {
    pids=
    for _ in 1 2 3 4 5 6 7 8; do short-clients 3 0 5 & pids="$pids $!"; done
    wait $pids
}
record elsewhere 'unshare -m sh contain /dev/private 60 0 40'
record container 'unshare -m sh contain /dev/dri/renderD128 20 0 100'
record host 'sleep 1; short-clients 20 0 100'
record parallel 'burst; kill -STOP $recorder; burst; kill -CONT $recorder; burst; sleep 0.3'
cp container* host* elsewhere* parallel* /out
"""


class UnreportedOpens(Case):
    @classmethod
    def setUpClass(cls):
        cls.out = run_on_counted_time("pc", SCRIPT)

    def kinds(self, name):
        return {kind for kind, in self.rows("SELECT kind FROM problems",
                                            self.out / f"{name}.pcrec")}

    def share_counted(self, name):
        [(clients, busy_ns)] = self.rows("SELECT count(*), sum(busy_ns) FROM gpu_totals "
                                         "WHERE engine = 'render'", self.out / f"{name}.pcrec")
        self.assertEqual(clients, 20)
        return busy_ns / int((self.out / name).read_text())

    def test_clients_of_a_container_s_own_node_are_counted_as_well_as_the_host_s(self):
        self.assertNear(self.share_counted("container"), self.share_counted("host"), 0.05)
        self.assertFalse({"unseen_open", "unwatched"} & self.kinds("container"))

    def test_clients_of_a_node_that_is_not_watched_leave_holes_in_the_ids(self):
        self.assertLessEqual({"unseen_open", "unwatched"}, self.kinds("elsewhere"))

    def test_opens_in_quick_succession_leave_no_hole(self):
        self.assertFalse({"unseen_open", "unwatched"} & self.kinds("parallel"))
