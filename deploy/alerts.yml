# Example rules for Prometheus, which expect the scrape job to be named sftpipe.
# docs/monitoring.md says what each one means. Fit the thresholds to your feeds.
groups:
  - name: sftpipe
    rules:
      - alert: SftpipeDown
        expr: up{job="sftpipe"} == 0 or absent(up{job="sftpipe"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "sftpipe {{ $labels.instance }} does not answer"
          description: "See whether the process runs, and whether its log says that http.listen is in use."

      - alert: SftpipeUnhealthy
        expr: sftpipe_healthy == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.workflow }} cannot make progress"
          description: "/readyz on {{ $labels.instance }} gives the reason, as does: sftpipe status"

      - alert: SftpipeConfigRefused
        expr: sftpipe_config_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "sftpipe {{ $labels.instance }} has refused its new configuration"
          description: "The old one keeps running, but a restart would fail. The log gives the mistake, as does: sftpipe check"

      - alert: SftpipeNoLeader
        expr: max by (job, workflow) (sftpipe_paused == 1 or sftpipe_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No instance leads {{ $labels.workflow }}"
          description: "See whether the instances reach the broker: sftpipe check"

      - alert: SftpipeBatchOverdue
        expr: sftpipe_overdue_batches > 0
        labels: {severity: critical}
        annotations:
          summary: "A run of {{ $labels.workflow }} is past its deadline"
          description: "The files that it lacks are shown by: sftpipe status"

      - alert: SftpipeSilent
        expr: max by (job, workflow) (sftpipe_silent) == 1
        labels: {severity: warning}
        annotations:
          summary: "No file has come to {{ $labels.workflow }} within its expectEvery"
          description: "Ask the partner. Files that wait or are skipped are shown by: sftpipe status {{ $labels.workflow }}"

      # There is a limit only for the embedded broker and for an account that has one.
      - alert: SftpipeBrokerStorage
        expr: max by (job) (sftpipe_broker_storage_used_bytes / sftpipe_broker_storage_limit_bytes) >= 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The broker's storage is {{ $value | humanizePercentage }} full"
          description: "When it is full, sources wait. Set nats.maxAge, or add space."

      - alert: SftpipeFailedFiles
        expr: max by (job, workflow) (sftpipe_failed_files) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workflow }} has failed files: {{ $value }}"
          description: "Correct the cause that sftpipe status shows, and then: sftpipe retry {{ $labels.workflow }}"

      # In the next two, the second half catches a counter that had grown before its first scrape.
      - alert: SftpipeSinkFileFailed
        expr: |
          (
            increase(sftpipe_files_total{outcome="failed"}[1h]) > 0
            or (sftpipe_files_total{outcome="failed"} > 0 unless sftpipe_files_total offset 1h)
          ) and on (job, instance, workflow) sftpipe_workflow_info{kind="sink"}
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workflow }} could not finish a file in the last hour"
          description: "See: sftpipe history {{ $labels.workflow }} --since 1h"

      - alert: SftpipeRejects
        expr: |
          increase(sftpipe_rejects_total[1h]) > 0
          or (sftpipe_rejects_total > 0 unless sftpipe_rejects_total offset 1h)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workflow }} has rejected records in the last hour"
          description: "See: sftpipe rejects list {{ $labels.workflow }}"

      - alert: SftpipeFileWaiting
        expr: sftpipe_oldest_waiting_file_age_seconds > 3600
        labels: {severity: warning}
        annotations:
          summary: "A file of {{ $labels.workflow }} has waited for {{ $value | humanizeDuration }}"
          description: "What it waits for is shown by: sftpipe status"

      # A batch with a schedule does not poll between its runs, so this must be above the longest such pause.
      - alert: SftpipeNotPolling
        expr: time() - max by (job, workflow) (sftpipe_last_poll_timestamp_seconds) > 26 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workflow }} has not listed its directory for {{ $value | humanizeDuration }}"
          description: "See: sftpipe status"

      # A sink with rotateSchedule holds its events until the window ends, so this must be above the longest window.
      - alert: SftpipeSinkBehind
        expr: sftpipe_sink_lag_events > 0 and increase(sftpipe_events_total[1h]) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workflow }} has events waiting and finishes no file: {{ $value }}"
          description: "See: sftpipe status"

      - alert: SftpipeReconnecting
        expr: increase(sftpipe_reconnects_total[30m]) > 10 or increase(sftpipe_broker_reconnects_total[30m]) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps losing its connection for {{ or $labels.workflow \"the broker\" }}"
          description: "Nothing is lost or repeated, but delivery is slower. The log gives the errors."
