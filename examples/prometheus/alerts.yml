# Alerts for needled. docs/runbook.md says what to do about each.
groups:
  - name: needled
    rules:
      - alert: NeedleDown
        expr: up{job="needled"} == 0
        for: 2m
      - alert: NeedleNotReady
        expr: needled_index_ready == 0
        for: 2m
      - alert: NeedleRegistryStuck
        expr: time() - needled_index_refresh_success_timestamp_seconds > 300
      - alert: NeedleIndexBehind
        expr: needled_index_lag_seconds > 300
      - alert: NeedleFilesSkipped
        expr: needled_index_skipped_files > 0
        for: 15m
      - alert: NeedleWriterStopped
        # Set the window to a few times the gap between arrivals of new data.
        expr: increase(needled_index_reloads_total[26h]) == 0 and on (instance) time() - process_start_time_seconds > 26 * 3600
      - alert: NeedleStaleFiles
        expr: rate(needled_requests_total{error="stale_file_identity"}[5m]) > 0
        for: 10m
      - alert: NeedleCorruption
        expr: needled_requests_total{error="corrupt"} > 0
      - alert: NeedleOverloaded
        expr: rate(needled_requests_total{error="overloaded"}[5m]) > 0
        for: 5m
      - alert: NeedleFailing
        expr: >
          sum by (instance) (rate(needled_requests_total{route=~"/v1/.*", code=~"5.."}[5m]))
          / sum by (instance) (rate(needled_requests_total{route=~"/v1/.*"}[5m])) > 0.01
        for: 5m
      - alert: NeedleSlow
        # For a lake on an object store. Local disks deserve a far lower bound.
        expr: histogram_quantile(0.99, rate(needled_request_duration_seconds_bucket{route="/v1/query"}[5m])) > 1
        for: 10m
      - alert: NeedleLakeNotReady
        expr: needled_lake_ready == 0
        for: 2m
      - alert: NeedleRoleFailing
        expr: rate(needled_role_failures_total[5m]) > 0
        for: 10m
      - alert: NeedleConsumerBehind
        # Set the bound to a few minutes of events.
        expr: sum by (topic, table) (needled_consumer_lag) > 1000000
        for: 10m
      - alert: NeedleConsumerStopped
        expr: needled_consumer_stopped == 1
      - alert: NeedleConsumerThrottled
        expr: needled_consumer_throttled == 1
        for: 15m
      - alert: NeedleErasureOverdue
        # Set the bound well inside the deadline that you have promised.
        expr: needled_erasure_oldest_age_seconds > 86400
      - alert: NeedleDeadLetters
        expr: rate(needled_consumer_dead_letters_total[5m]) > 0
