# A Prometheus rule file. The chart's PrometheusRule holds the same rules.
groups:
  - name: weir
    rules:
      - alert: WeirQueueUnreadable
        # Every replica reads every queue; one good reading is enough.
        expr: max by (job, namespace, system, queue) (weir_queue_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Weir cannot read queue {{ $labels.queue }}.
          description: Its autoscalers remove no replica meanwhile. Run `weir-exporter check` in the exporter's container for the cause.
          runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#nothing-scales

      - alert: WeirWaitTargetMissed
        expr: max by (namespace, name) (weir_autoscaler_condition{condition="WaitTargetMet"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Messages of {{ $labels.namespace }}/{{ $labels.name }} wait longer than targetWait.
          description: The autoscaler's WaitTargetMet condition says why.
          runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#messages-are-late

      - alert: WeirWaitBudgetBurning
        # The target lets 5% be late. This is six times that, over an hour and still now, and more than a few messages.
        expr: |-
          sum by (namespace, name) (rate(weir_autoscaler_messages_started_total{result="late"}[1h]))
            / sum by (namespace, name) (rate(weir_autoscaler_messages_started_total[1h])) > 0.3
          and sum by (namespace, name) (rate(weir_autoscaler_messages_started_total{result="late"}[5m]))
            / sum by (namespace, name) (rate(weir_autoscaler_messages_started_total[5m])) > 0.3
          and sum by (namespace, name) (increase(weir_autoscaler_messages_started_total{result="late"}[1h])) > 20
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the last hour's messages of {{ $labels.namespace }}/{{ $labels.name }} were late."
          description: Run `weir-scaler explain` for what holds the size.
          runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#messages-are-late

      - alert: WeirStuckAtMaximum
        # A size that is fixed on purpose, with the minimum at the maximum, is not stuck.
        expr: |-
          max by (namespace, name) (weir_autoscaler_current_replicas) >= max by (namespace, name) (weir_autoscaler_max_replicas)
          and max by (namespace, name) (weir_autoscaler_max_replicas) > max by (namespace, name) (weir_autoscaler_min_replicas)
          and max by (namespace, name) (weir_autoscaler_backlog_messages) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} is at its maximum of {{ $value }} replicas and still has work."
          description: Raise maxReplicas, or find out why the workers are slow.
          runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#messages-are-late

      - alert: WeirScalerWithoutReadings
        expr: max by (namespace, name) (weir_autoscaler_has_readings) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} has no readings and is not following its queues."
          description: It holds its size, or its fallback. The autoscaler's Ready condition gives the cause.
          runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#nothing-scales

      - alert: WeirScalerWithoutLeader
        expr: max by (job, namespace) (weir_autoscaler_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Weir scaler holds the Lease, so nothing is being scaled.
          description: Check that the scaler can reach the API server and update its Lease.
          runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#nothing-scales

      - alert: WeirPodsStuck
        expr: max by (namespace, name) (weir_autoscaler_condition_reason{reason="PodsStuck"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Pods of {{ $labels.namespace }}/{{ $labels.name }} do not become ready.
          description: Check their events for scheduling, quota, image or probe failures.
          runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#messages-are-late

      - alert: WeirWorkersUnhealthy
        # A queue that feeds one worker, or is paused, was made so on purpose.
        expr: max by (namespace, name, reason) (weir_autoscaler_condition_reason{condition="WorkersHealthy", status="false", reason!~"PodsStuck|MaxConsumers|ConsumerPaused"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The workers of {{ $labels.namespace }}/{{ $labels.name }} are not getting through their messages: {{ $labels.reason }}."
          description: The autoscaler's WorkersHealthy condition says what to check.
          runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#messages-are-late

      - alert: WeirNothingCompletes
        # Messages must be waiting too, since those in flight may only be held for later.
        expr: |-
          max by (job, namespace, system, queue) (increase(weir_queue_completions_total[15m])) == 0
          and max by (job, namespace, system, queue) (weir_queue_messages{state="in_flight"}) > 0
          and max by (job, namespace, system, queue) (weir_queue_messages{state="ready"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Workers hold messages of queue {{ $labels.queue }}, and complete none.
          description: Unless its jobs take over 15 minutes, check what the workers depend on.
          runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#messages-are-late

      - alert: WeirMessagesRedelivered
        expr: |-
          max by (job, namespace, system, queue) (increase(weir_queue_redeliveries_total[10m]))
            > max by (job, namespace, system, queue) (increase(weir_queue_completions_total[10m])) + 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More messages of queue {{ $labels.queue }} come back than are completed.
          description: Workers refuse them or crash on them. Give the queue a delivery limit and a dead-letter queue.
          runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#messages-are-late

      - alert: WeirOldMessages
        expr: max by (job, namespace, system, queue) (weir_queue_oldest_message_age_seconds{queue!~"(?i)(.*[^a-z])?(dlq|dlx|dead.?letters?|dead)([^a-z].*)?"}) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A message has waited in queue {{ $labels.queue }} for over half an hour.
          description: Check that the queue has workers, and that they keep up.
          runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#messages-are-late

      - alert: WeirDeadLettersGrowing
        # Dead-letter queues are told by their names.
        expr: max by (job, namespace, system, queue) (delta(weir_queue_messages{state="ready", queue=~"(?i)(.*[^a-z])?(dlq|dlx|dead.?letters?|dead)([^a-z].*)?"}[15m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Dead-letter queue {{ $labels.queue }} is growing.
          description: Its messages failed too often, or expired. Look at them and at the workers' logs.
          runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#messages-are-late
