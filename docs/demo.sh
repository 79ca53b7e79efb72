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

printf '\n== Why did it hang at 14:03? SYNTHETIC: a simulated board\n'
show "pcap-an fixtures/kiosk.pcrec | sed '/^Timeline/,\$d'"

printf '\n== Who used the GPU? EMULATED: the real panfrost driver on made-up registers in QEMU\n'
show 'pcap-an fixtures/mali-t860.pcrec'

printf '\n== Which die moved the PCIe bytes? EMULATED: the real intel-uncore driver, likewise\n'
show 'pcap-an fixtures/skylake.pcrec'
show "pcap-an sql 'SELECT die, direction, sum(bytes) AS bytes FROM pcie_die_bandwidth GROUP BY 1, 2' fixtures/skylake.pcrec"
