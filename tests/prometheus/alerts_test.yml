# For `promtool test rules`. Each case lists all the alerts that fire.
rule_files:
  - ../../packaging/prometheus-alerts.yml
evaluation_interval: 1m

tests:
  - name: a healthy machine with notes and limits has no alert
    interval: 1m
    input_series:
      - {series: 'up{job="node", instance="a"}', values: 1+0x20}
      - {series: 'pcrec_recorder_up{job="node", instance="a"}', values: 1+0x20}
      - {series: 'pcrec_last_sample_timestamp_seconds{job="node", instance="a"}', values: -15+60x20}
      - {series: 'pcrec_finding{instance="a", rule="device_fault", severity="note", subject="gpu"}', values: 1+0x20}
      - {series: 'pcrec_finding{instance="a", rule="engine_saturated", severity="limit", subject="gpu"}', values: 1+0x20}
      # A read that blocks for a moment.
      - {series: 'pcrec_finding{instance="a", rule="device_fault", severity="fault", subject="gpu/stuck"}', values: _x10 1 stale}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', eval_time: 20m, exp_samples: []}

  - name: a fault fires at its first sample, and ends with its finding
    interval: 1m
    input_series:
      - {series: 'pcrec_finding{instance="a", rule="device_fault", severity="fault", subject="0000:03:00.0"}', values: _ _ 1 stale}
      - {series: 'pcrec_finding{instance="a", rule="link_degraded", severity="fault", subject="0000:04:00.0"}', values: _ _ 1 stale}
      - {series: 'pcrec_finding{instance="a", rule="link_errors", severity="fault", subject="0000:05:00.0"}', values: _ _ 1 stale}
    promql_expr_test:
      - expr: count by (alertname, subject, severity) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="PcrecDeviceFault", subject="0000:03:00.0", severity="critical"}', value: 1}
          - {labels: '{alertname="PcrecLinkDegraded", subject="0000:04:00.0", severity="warning"}', value: 1}
          - {labels: '{alertname="PcrecLinkErrors", subject="0000:05:00.0", severity="warning"}', value: 1}
      - {expr: ALERTS, eval_time: 3m, exp_samples: []}
    alert_rule_test:
      - alertname: PcrecLinkErrors
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: a, rule: link_errors, severity: warning, subject: "0000:05:00.0"}
            exp_annotations:
              summary: "a: 0000:05:00.0 reports PCIe errors"
              description: It had an error that was not correctable, or ten correctable ones within a minute.

  - name: each way of getting no news fires
    interval: 1m
    input_series:
      # The exporter died, so its file still says that the recorder is up.
      - {series: 'pcrec_recorder_up{job="node", instance="stopped"}', values: 1+0x20}
      - {series: 'pcrec_last_sample_timestamp_seconds{job="node", instance="stopped"}', values: 0 60 120+0x18}
      - {series: 'pcrec_last_sample_timestamp_seconds{job="node", instance="ahead"}', values: 9000+0x20}
      - {series: 'pcrec_recorder_up{job="node", instance="never"}', values: 0+0x20}
      - {series: 'pcrec_finding{instance="stuck", rule="device_fault", severity="fault", subject="gpu/stuck"}', values: 1+0x20}
      - {series: 'up{job="node", instance="deleted"}', values: 1+0x20}
      - {series: 'pcrec_recorder_up{job="node", instance="deleted"}', values: 1 1 stale}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="PcrecRecorderStale", instance="stopped"}', value: 1}
          - {labels: '{alertname="PcrecRecorderStale", instance="ahead"}', value: 1}
          - {labels: '{alertname="PcrecRecorderStale", instance="never"}', value: 1}
          - {labels: '{alertname="PcrecRecorderStale", instance="stuck"}', value: 1}
          - {labels: '{alertname="PcrecMetricsMissing", instance="deleted"}', value: 1}
