# For `promtool test rules`.
rule_files: [../../../packaging/prometheus/alerts.yml]

tests:
  - name: an idle daemon and its standby raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="lockstep", instance="a"}', values: 1x90}
      - {series: 'lockstep_active{job="lockstep", instance="a"}', values: 1x90}
      - {series: 'lockstep_active{job="lockstep", instance="b"}', values: 0x90}
      - {series: 'lockstep_lag_seconds{instance="a"}', values: 0x90}
      - {series: 'lockstep_max_lag_seconds{instance="a"}', values: 30x90}
      - {series: 'lockstep_shard_up{shard="r:6379"}', values: 1x90}
      - {series: 'lockstep_shard_sweeping{shard="r:6379"}', values: 1x30 0x59}
      - {series: 'lockstep_audited_keys_total{result="consistent"}', values: 0+100x90}
      - {series: 'lockstep_audited_keys_total{result="stale"}', values: 4x90}
      - {series: 'lockstep_dead_letters{job="lockstep"}', values: 0x90}
      - {series: 'lockstep_queue_up{instance="a"}', values: 1x90}
      - {series: 'lockstep_queue_oldest_age_seconds{instance="a"}', values: 2x90}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[90m])', eval_time: 90m, exp_samples: []}

  - name: the only daemon dies
    interval: 1m
    input_series:
      - {series: 'up{job="lockstep", instance="a"}', values: 1x4 0x60}
      - {series: 'lockstep_active{job="lockstep", instance="a"}', values: 1x4 stale}
    alert_rule_test:
      - {alertname: LockstepNoActiveDaemon, eval_time: 4m}
      - alertname: LockstepNoActiveDaemon
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: critical, job: lockstep}
            exp_annotations:
              summary: No daemon of lockstep follows the binlog, so changed rows stay cached.
      - alertname: LockstepDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: lockstep, instance: a}
            exp_annotations: {summary: a does not answer.}

  - name: every other fault raises its alert
    interval: 1m
    input_series:
      - {series: 'lockstep_lag_seconds{instance="a"}', values: 90x70}
      - {series: 'lockstep_max_lag_seconds{instance="a"}', values: 30x70}
      - {series: 'lockstep_shard_up{shard="r:6379"}', values: 0x70}
      - {series: 'lockstep_shard_sweeping{shard="r:6379"}', values: 1x70}
      - {series: 'lockstep_audited_keys_total{result="stale"}', values: 0+1x70}
      - {series: 'lockstep_dead_letters{job="lockstep"}', values: 3x70}
      - {series: 'lockstep_queue_up{instance="a"}', values: 0x70}
      - {series: 'lockstep_queue_oldest_age_seconds{instance="a"}', values: 400x70}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="LockstepLagging"}', value: 1}
          - {labels: '{alertname="LockstepShardDown"}', value: 1}
          - {labels: '{alertname="LockstepSweepUnfinished"}', value: 1}
          - {labels: '{alertname="LockstepStaleKeys"}', value: 1}
          - {labels: '{alertname="LockstepDeadLetters"}', value: 1}
          - {labels: '{alertname="LockstepQueueDown"}', value: 1}
          - {labels: '{alertname="LockstepQueueStuck"}', value: 1}
