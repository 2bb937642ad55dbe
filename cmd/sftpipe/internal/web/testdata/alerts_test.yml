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
