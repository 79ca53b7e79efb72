# Alerts on the metrics of `pcap-an export --prometheus`. Name this file under rule_files in
# prometheus.yml. pcrec_finding shows a fault for 15 minutes, so the first event is enough.
groups:
  - name: pcrec
    rules:
      - alert: PcrecDeviceFault
        expr: pcrec_finding{severity="fault", rule=~"device_fault|device_lost|gpu_stalled|unclean_restart", subject!~".*/stuck"}
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }}: {{ $labels.rule }} of {{ $labels.subject }}"
          description: A GPU or another device hung, faulted or vanished, or the machine went down. Run pcap-an on the ring to see what led up to it.

      - alert: PcrecLinkDegraded
        expr: pcrec_finding{severity="fault", rule="link_degraded"}
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }}: the PCIe link of {{ $labels.subject }} is degraded"
          description: It is slower or narrower than both of its ends can do, and is not just saving power.

      - alert: PcrecLinkErrors
        expr: pcrec_finding{severity="fault", rule="link_errors"}
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }}: {{ $labels.subject }} reports PCIe errors"
          description: It had an error that was not correctable, or ten correctable ones within a minute.

      - alert: PcrecRecorderStale
        expr: |
          abs(time() - pcrec_last_sample_timestamp_seconds) > 120
          or (pcrec_recorder_up == 0 unless pcrec_last_sample_timestamp_seconds)
          or pcrec_finding{rule="device_fault", subject=~".*/stuck"}
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }}: no new samples of GPU and PCIe activity"
          description: The recorder or the exporter has stopped, a read of a driver hangs, or the machine's clock is wrong. A fault would go unnoticed.

      - alert: PcrecMetricsMissing
        expr: (max_over_time(pcrec_recorder_up[1d]) unless pcrec_recorder_up) and on (job, instance) up == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }}: the metrics of GPU and PCIe activity are gone"
          description: node_exporter answers, but no longer finds or reads the file of pcap-an export. A fault would go unnoticed.
