"""Clients of the real DRM core: each is counted once, and found in time."""
import re
from collections import namedtuple

from tests import rig
from tests.support import MS, SECOND, Case

Holder = namedtuple("Holder", "scene pid fd client_id opened_ns")

# A scene is one way of holding a client; see guest/drm-clients.c. Its processes start before the
# recorders do, so a recorder has to notice the open itself, and not just a new process.
SCRIPT = """
render=/dev/dri/renderD128
chmod 666 $render
drm-clients crowd - </dev/null &
mkfifo /tmp/go
for scene in two dup fork pass reopen thread; do
    drm-clients $scene $render </tmp/go >>/tmp/holders &
done
for scene in two thread; do
    su user -c "drm-clients $scene $render" </tmp/go >>/tmp/users &
done
drm-clients dup /dev/dri/renderD129 </tmp/go >/tmp/vgem &
mknod /tmp/private c 226 128
drm-clients two /tmp/private </tmp/go >/tmp/private-node &
exec 3>/tmp/go
until [ "$(pidof crowd drm-clients | wc -w)" -gt 350 ]; do sleep 0.2; done

pcap-rec -s gpu -i 250ms -o /tmp/root.pcrec 3>&- & root=$!
su user -c 'exec pcap-rec -s gpu -i 250ms -o /tmp/user.pcrec' 3>&- & user=$!
for name in root user; do
    until pcap-rec -o /tmp/$name.pcrec --mark go 2>/dev/null; do sleep 0.2; done
done
exec 3>&-
sleep 4.5
kill $root $user
wait $root $user

mkdir /tmp/host /tmp/host/proc /tmp/host/sys /tmp/host/dev
for name in proc sys dev; do mount --bind /$name /tmp/host/$name; done
unshare -p -f --mount-proc pcap-rec -s gpu -d 300ms --root /tmp/host -o /tmp/host.pcrec
pcap-rec -p "$(awk '$1 == "fork" { print $2; exit }' /tmp/holders)" -d 10ms -o /tmp/family.pcrec
unshare -p -f --mount-proc pcap-rec -s gpu -d 10ms -o /tmp/contained.pcrec
mount -o remount,hidepid=2 /proc
su user -c 'pcap-rec -s gpu -d 10ms -o /tmp/hidepid.pcrec'

pcap-rec -s gpu -o /tmp/replug.pcrec & root=$!
until pcap-rec -o /tmp/replug.pcrec --mark go 2>/dev/null; do sleep 0.2; done
echo rig_drm >/sys/bus/platform/drivers/rig_drm/unbind
pcap-rec -o /tmp/replug.pcrec --mark unplugged
echo rig_drm >/sys/bus/platform/drivers/rig_drm/bind
render=/dev/dri/$(ls /sys/devices/platform/rig_drm/drm | grep render)
drm-clients two $render </dev/null >/tmp/new &
sleep 1
kill $root
wait $root
cp /tmp/*.pcrec /tmp/holders /tmp/users /tmp/vgem /tmp/private-node /tmp/new .
"""


class RealClients(Case):
    @classmethod
    def setUpClass(cls):
        cls.out = rig.run("pc", SCRIPT).out

    def planted(self, *names):
        lines = [line.split() for name in names
                 for line in (self.out / name).read_text().splitlines()]
        self.assertTrue(lines)
        return [Holder(scene, *map(int, numbers)) for scene, *numbers in lines]

    def seen(self, recording):
        """When each holder was first seen, in CLOCK_BOOTTIME."""
        path = self.out / recording
        start_ns = float(re.search(r"@run \S+ (\S+)s", self.an("dump", path).stdout)[1]) * SECOND
        rows = self.rows("""SELECT h.pid, h.fd, coalesce(c.client_id, 0), h.first_ns
                            FROM gpu_holders h JOIN gpu_clients c USING (client)""", path)
        self.assertEqual(len(rows), len({row[:3] for row in rows}), rows)
        return {row[:3]: start_ns + row[3] for row in rows}

    def assertFoundInTime(self, recording, holders, bound_ns):
        """A missed deadline, as on a loaded host, lengthens the bound by the longest gap."""
        seen = self.seen(recording)
        slack_ns = self.value("SELECT max(dt_ns) - 250e6 FROM gpu_device_usage",
                              self.out / recording)
        for holder in holders:
            self.assertLess(seen[holder[1:4]] - holder.opened_ns, bound_ns + 2 * slack_ns, holder)

    def test_each_holder_and_client_is_counted_once(self):
        holders = self.planted("holders", "users", "vgem", "private-node")
        self.assertEqual(set(self.seen("root.pcrec")), {holder[1:4] for holder in holders})
        self.assertEqual(
            self.rows("SELECT coalesce(client_id, 0) FROM gpu_clients ORDER BY 1",
                      self.out / "root.pcrec"),
            [(number,) for number in sorted({holder.client_id for holder in holders})])

    def test_each_client_has_its_planted_load(self):
        rows = self.rows("""SELECT client, engine, 1.0 * sum(busy_ns) / sum(dt_ns) FROM gpu_usage u
                            JOIN gpu_clients c USING (client) WHERE t_ns > first_ns
                            GROUP BY 1, 2 HAVING sum(dt_ns) > 2e9""", self.out / "root.pcrec")
        self.assertGreater(len(rows), 16)
        for client, engine, share in rows:
            self.assertNear(share, rig.planted.DRM_BUSY[engine], 0.15, f"{client} {engine}")

    def test_a_direct_open_is_found_by_the_next_sample(self):
        openers = {}
        for holder in sorted(self.planted("holders"), key=lambda holder: holder.opened_ns):
            openers.setdefault(holder.client_id, holder)
        self.assertFoundInTime("root.pcrec", openers.values(), 300 * MS)
        self.assertFoundInTime("user.pcrec", self.planted("users"), 300 * MS)

    def test_any_holder_is_found_within_a_second(self):
        self.assertFoundInTime("root.pcrec", self.planted("holders", "private-node"), SECOND)

    def test_a_vgem_client_is_listed_as_reporting_no_usage(self):
        self.assertEqual(self.rows("SELECT device, comm FROM gpu_clients WHERE reports = 'nothing'",
                                   self.out / "root.pcrec"), [("vgem", "dup")])

    def problems(self, recording):
        return {kind for kind, in self.rows("SELECT kind FROM problems", self.out / recording)}

    def test_unreadable_and_hidden_processes_are_reported(self):
        self.assertEqual(set(self.seen("user.pcrec")), {h[1:4] for h in self.planted("users")})
        self.assertIn("unreadable", self.problems("user.pcrec"))
        self.assertIn("hidden", self.problems("hidepid.pcrec"))
        self.assertIn("hidden", self.problems("contained.pcrec"))
        for recording in ("root.pcrec", "host.pcrec"):
            self.assertFalse({"unreadable", "hidden"} & self.problems(recording))

    def test_the_pid_option_records_only_a_process_and_its_child(self):
        self.assertEqual(set(self.seen("family.pcrec")),
                         {h[1:4] for h in self.planted("holders") if h.scene == "fork"})

    def test_the_host_is_seen_from_another_pid_namespace(self):
        holders = self.planted("holders", "users", "vgem", "private-node")
        still_open = {(holder.pid, holder.fd): holder[1:4] for holder in holders}
        sender = next(holder for holder in holders if holder.scene == "pass")
        self.assertEqual(set(self.seen("host.pcrec")), set(still_open.values()) - {sender[1:4]})

    def test_clients_of_a_device_that_is_plugged_in_again_are_found(self):
        self.assertEqual(set(self.seen("replug.pcrec")),
                         set(self.seen("host.pcrec")) | {h[1:4] for h in self.planted("new")})
