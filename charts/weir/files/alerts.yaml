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

      - alert: WeirWaitTargetMissed
        expr: max by (namespace, name) (weir_autoscaler_condition{condition="WaitTargetMet"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Messages of {{ $labels.namespace }}/{{ $labels.name }} wait longer than targetWait.
          description: The autoscaler's WaitTargetMet condition says why.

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

      - alert: WeirScalerWithoutReadings
        expr: max by (namespace, name) (weir_autoscaler_has_readings) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} has no readings and is not following its queues."
          description: It holds its size, or its fallback. The autoscaler's Ready condition gives the cause.

      - alert: WeirScalerWithoutLeader
        expr: max by (job, namespace) (weir_autoscaler_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Weir scaler holds the Lease, so nothing is being scaled.
          description: Check that the scaler can reach the API server and update its Lease.
