# For "promtool test rules". Each rule must fire on its trouble, and none on a quiet day with a standby.
rule_files: [../../../../../deploy/alerts.yml]
evaluation_interval: 5m
tests:
  - name: all well
    interval: 5m
    input_series:
      - {series: 'up{job="sftpipe",instance="a"}', values: 1x40}
      - {series: 'sftpipe_healthy{job="sftpipe",instance="a",workflow="in"}', values: 1x40}
      - {series: 'sftpipe_leader{job="sftpipe",instance="a",workflow="in"}', values: 1x40}
      - {series: 'sftpipe_leader{job="sftpipe",instance="b",workflow="in"}', values: 0x40}
      - {series: 'sftpipe_failed_files{job="sftpipe",instance="a",workflow="in"}', values: 1 1 1 0x37}
      - {series: 'sftpipe_silent{job="sftpipe",instance="a",workflow="in"}', values: 1 1 1 0x37}
      - {series: 'sftpipe_broker_storage_used_bytes{job="sftpipe",instance="a"}', values: 79x40}
      - {series: 'sftpipe_broker_storage_limit_bytes{job="sftpipe",instance="a"}', values: 100x40}
      - {series: 'sftpipe_broker_storage_used_bytes{job="sftpipe",instance="b"}', values: 999x40}
      - {series: 'sftpipe_rejects_total{job="sftpipe",instance="a",workflow="in"}', values: 2x40}
      - {series: 'sftpipe_last_poll_timestamp_seconds{job="sftpipe",instance="a",workflow="in"}', values: 0+300x40}
      - {series: 'sftpipe_sink_lag_events{job="sftpipe",instance="a",workflow="out"}', values: 50x40}
      - {series: 'sftpipe_events_total{job="sftpipe",instance="a",workflow="out"}', values: 0+50x40}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 3h, exp_samples: []}

  - name: all wrong
    interval: 5m
    input_series:
      - {series: 'up{job="sftpipe",instance="b"}', values: 0x40}
      - {series: 'sftpipe_healthy{job="sftpipe",instance="a",workflow="in"}', values: 0x40}
      - {series: 'sftpipe_leader{job="sftpipe",instance="a",workflow="in"}', values: 0x40}
      - {series: 'sftpipe_overdue_batches{job="sftpipe",instance="a",workflow="in"}', values: 1x40}
      - {series: 'sftpipe_failed_files{job="sftpipe",instance="a",workflow="in"}', values: 1x40}
      - {series: 'sftpipe_rejects_total{job="sftpipe",instance="a",workflow="in"}', values: _x33 2x7}
      - {series: 'sftpipe_oldest_waiting_file_age_seconds{job="sftpipe",instance="a",workflow="in"}', values: 0+300x40}
      - {series: 'sftpipe_last_poll_timestamp_seconds{job="sftpipe",instance="a",workflow="in"}', values: -90000x40}
      - {series: 'sftpipe_reconnects_total{job="sftpipe",instance="a",workflow="in"}', values: 0+5x40}
      - {series: 'sftpipe_workflow_info{job="sftpipe",instance="a",workflow="out",kind="sink"}', values: 1x40}
      - {series: 'sftpipe_files_total{job="sftpipe",instance="a",workflow="out",outcome="failed"}', values: 0x33 1x7}
      - {series: 'sftpipe_sink_lag_events{job="sftpipe",instance="a",workflow="out"}', values: 50x40}
      - {series: 'sftpipe_events_total{job="sftpipe",instance="a",workflow="out"}', values: 7x40}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 3h
        exp_samples: [{labels: '{}', value: 11}]

  - name: two instances raise one alert for a silence, and one for the storage
    interval: 5m
    input_series:
      - {series: 'sftpipe_silent{job="sftpipe",instance="a",workflow="in"}', values: 1x10}
      - {series: 'sftpipe_silent{job="sftpipe",instance="b",workflow="in"}', values: 1x10}
      - {series: 'sftpipe_broker_storage_used_bytes{job="sftpipe",instance="a"}', values: 85x10}
      - {series: 'sftpipe_broker_storage_limit_bytes{job="sftpipe",instance="a"}', values: 100x10}
      - {series: 'sftpipe_broker_storage_used_bytes{job="sftpipe",instance="b"}', values: 85x10}
      - {series: 'sftpipe_broker_storage_limit_bytes{job="sftpipe",instance="b"}', values: 100x10}
    alert_rule_test:
      - alertname: SftpipeSilent
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: sftpipe, workflow: in, severity: warning}
            exp_annotations:
              summary: No file has come to in within its expectEvery
              description: "Ask the partner. Files that wait or are skipped are shown by: sftpipe status in"
      - alertname: SftpipeBrokerStorage
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sftpipe, severity: warning}
            exp_annotations:
              summary: The broker's storage is 85% full
              description: When it is full, sources wait. Set nats.maxAge, or add space.
