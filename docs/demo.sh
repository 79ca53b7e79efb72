#!/bin/sh
# `make demo`: needs no GPU and no privilege. Run from the top of the source, with both programs on PATH.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

show() {
	printf '\n$ %s\n' "$1"
	eval "$1"
}

echo "== This machine"
(
	cd "$scratch"
	show 'pcap-rec --list'
	show 'pcap-rec -d 1s -f /proc/uptime -o here.pcrec'
	show 'pcap-an here.pcrec'
)

printf '\n== Who used the GPU? EMULATED: the real panfrost driver on made-up registers in QEMU\n'
show "pcap-an fixtures/mali-t860.pcrec | sed '/^Phase/,\$d'"

printf '\n== Which die moved the PCIe bytes? EMULATED: the real intel-uncore driver, likewise\n'
show "pcap-an fixtures/skylake.pcrec | sed '/^Findings/,/^PCIe/d'"
show "pcap-an sql 'SELECT die, sum(bytes) AS bytes FROM pcie_die_bandwidth GROUP BY 1' fixtures/skylake.pcrec"

printf '\n== Which hosts are in trouble? SYNTHETIC: a simulated board and a made-up server\n'
show "pcap-an fixtures/kiosk.pcrec fixtures/sources-v2.pcrec | sed '/^Hosts that/,\$d'"

printf '== What did top show just before the board hung? SYNTHETIC\n'
show "COLUMNS=80 pcap-an top --once fixtures/kiosk.pcrec --at 14:03:05 | sed '/^When/,\$d'"

# The incident comes last, so that it is still on the screen when the demo ends.
printf '== Why did the board hang at 14:03? SYNTHETIC\n'
show "pcap-an fixtures/kiosk.pcrec | sed '/^Timeline/,\$d'"

cat <<'END'
== Each "Then:" follows from the findings above it: mapview leaked GPU memory
until none was left, the GPU hung, and the kernel killed mapview. To go on:

  build/pcap-an report fixtures/kiosk.pcrec --html kiosk.html   # all of it
  build/pcap-an top fixtures/kiosk.pcrec                        # play it
  build/pcap-rec -d 10s -o run.pcrec && build/pcap-an run.pcrec # your machine
END
