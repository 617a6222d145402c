# promtool tests for the rules that the chart renders.
rule_files: [rendered.yaml]
evaluation_interval: 1m
tests:
  - name: a queue is unreadable only when no replica can read it
    interval: 1m
    input_series:
      - {series: 'weir_queue_up{queue="dead",system="nats",pod="a"}', values: 0x10}
      - {series: 'weir_queue_up{queue="dead",system="nats",pod="b"}', values: 0x10}
      - {series: 'weir_queue_up{queue="half",system="nats",pod="a"}', values: 0x10}
      - {series: 'weir_queue_up{queue="half",system="nats",pod="b"}', values: 1x10}
      - {series: 'weir_queue_up{queue="blip",system="sqs",pod="a"}', values: 0 0 0 1 0 0 0 0}
    alert_rule_test:
      - {eval_time: 4m, alertname: WeirQueueUnreadable}
      - eval_time: 6m
        alertname: WeirQueueUnreadable
        exp_alerts:
          - exp_labels: {queue: dead, system: nats, severity: warning}
            exp_annotations:
              summary: Weir cannot read queue dead.
              description: Its autoscalers remove no replica meanwhile. Run `weir-exporter check` in the exporter's container for the cause.
              runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#nothing-scales

  - name: a missed wait target outlasts a change of leader
    interval: 1m
    input_series:
      - {series: 'weir_autoscaler_condition{namespace="shop",name="slow",condition="WaitTargetMet",pod="a"}', values: 0x4 stale}
      - {series: 'weir_autoscaler_condition{namespace="shop",name="slow",condition="WaitTargetMet",pod="b"}', values: _x5 0x10}
      - {series: 'weir_autoscaler_condition{namespace="shop",name="fine",condition="WaitTargetMet"}', values: 1x15}
      - {series: 'weir_autoscaler_condition{namespace="shop",name="fine",condition="ThroughputKnown"}', values: 0x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: WeirWaitTargetMissed}
      - eval_time: 11m
        alertname: WeirWaitTargetMissed
        exp_alerts:
          - exp_labels: {namespace: shop, name: slow, severity: warning}
            exp_annotations:
              summary: Messages of shop/slow wait longer than targetWait.
              description: The autoscaler's WaitTargetMet condition says why.
              runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#messages-are-late

  - name: stuck needs the maximum, work, and room between the bounds
    interval: 1m
    input_series:
      - {series: 'weir_autoscaler_current_replicas{namespace="shop",name="stuck"}', values: 50x20}
      - {series: 'weir_autoscaler_min_replicas{namespace="shop",name="stuck"}', values: 0x20}
      - {series: 'weir_autoscaler_max_replicas{namespace="shop",name="stuck"}', values: 50x20}
      - {series: 'weir_autoscaler_backlog_messages{namespace="shop",name="stuck"}', values: 900x20}
      - {series: 'weir_autoscaler_current_replicas{namespace="shop",name="below"}', values: 49x20}
      - {series: 'weir_autoscaler_min_replicas{namespace="shop",name="below"}', values: 0x20}
      - {series: 'weir_autoscaler_max_replicas{namespace="shop",name="below"}', values: 50x20}
      - {series: 'weir_autoscaler_backlog_messages{namespace="shop",name="below"}', values: 900x20}
      - {series: 'weir_autoscaler_current_replicas{namespace="shop",name="fixed"}', values: 3x20}
      - {series: 'weir_autoscaler_min_replicas{namespace="shop",name="fixed"}', values: 3x20}
      - {series: 'weir_autoscaler_max_replicas{namespace="shop",name="fixed"}', values: 3x20}
      - {series: 'weir_autoscaler_backlog_messages{namespace="shop",name="fixed"}', values: 900x20}
      - {series: 'weir_autoscaler_current_replicas{namespace="shop",name="empty"}', values: 50x20}
      - {series: 'weir_autoscaler_min_replicas{namespace="shop",name="empty"}', values: 0x20}
      - {series: 'weir_autoscaler_max_replicas{namespace="shop",name="empty"}', values: 50x20}
      - {series: 'weir_autoscaler_backlog_messages{namespace="shop",name="empty"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: WeirStuckAtMaximum}
      - eval_time: 16m
        alertname: WeirStuckAtMaximum
        exp_alerts:
          - exp_labels: {namespace: shop, name: stuck, severity: warning}
            exp_annotations:
              summary: shop/stuck is at its maximum of 50 replicas and still has work.
              description: Raise maxReplicas, or find out why the workers are slow.
              runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#messages-are-late

  - name: an autoscaler without readings
    interval: 1m
    input_series:
      - {series: 'weir_autoscaler_has_readings{namespace="shop",name="blind"}', values: 1 0x7 1x5}
      - {series: 'weir_autoscaler_has_readings{namespace="mail",name="blind"}', values: 1x15}
    alert_rule_test:
      - {eval_time: 5m, alertname: WeirScalerWithoutReadings}
      - {eval_time: 10m, alertname: WeirScalerWithoutReadings}
      - eval_time: 7m
        alertname: WeirScalerWithoutReadings
        exp_alerts:
          - exp_labels: {namespace: shop, name: blind, severity: critical}
            exp_annotations:
              summary: shop/blind has no readings and is not following its queues.
              description: It holds its size, or its fallback. The autoscaler's Ready condition gives the cause.
              runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#nothing-scales

  - name: a standby is not a missing leader
    interval: 1m
    input_series:
      - {series: 'weir_autoscaler_leader{job="led",pod="a"}', values: 1x10}
      - {series: 'weir_autoscaler_leader{job="led",pod="b"}', values: 0x10}
      - {series: 'weir_autoscaler_leader{job="adrift",pod="c"}', values: 0x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: WeirScalerWithoutLeader
        exp_alerts:
          - exp_labels: {job: adrift, severity: critical}
            exp_annotations:
              summary: No Weir scaler holds the Lease, so nothing is being scaled.
              description: Check that the scaler can reach the API server and update its Lease.
              runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#nothing-scales

  - name: stuck pods
    interval: 1m
    input_series:
      - {series: 'weir_autoscaler_condition_reason{namespace="shop",condition="WorkersHealthy",name="a",status="false",reason="PodsStuck"}', values: 1x10}
      - {series: 'weir_autoscaler_condition_reason{namespace="shop",condition="WorkersHealthy",name="b",status="false",reason="Stalled"}', values: 1x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: WeirPodsStuck
        exp_alerts:
          - exp_labels: {namespace: shop, name: a, severity: critical}
            exp_annotations:
              summary: "Pods of shop/a do not become ready."
              description: Check their events for scheduling, quota, image or probe failures.
              runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#messages-are-late

  - name: unhealthy workers, but not limited or unseen ones
    interval: 1m
    input_series:
      - {series: 'weir_autoscaler_condition_reason{namespace="shop",condition="WorkersHealthy",name="a",status="false",reason="Redelivering"}', values: 1x15}
      - {series: 'weir_autoscaler_condition_reason{namespace="shop",condition="WorkersHealthy",name="b",status="false",reason="MaxConsumers"}', values: 1x15}
      - {series: 'weir_autoscaler_condition_reason{namespace="shop",condition="WorkersHealthy",name="c",status="unknown",reason="NoReading"}', values: 1x15}
    alert_rule_test:
      - eval_time: 11m
        alertname: WeirWorkersUnhealthy
        exp_alerts:
          - exp_labels: {namespace: shop, name: a, reason: Redelivering, severity: warning}
            exp_annotations:
              summary: "The workers of shop/a are not getting through their messages: Redelivering."
              description: The autoscaler's WorkersHealthy condition says what to check.
              runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#messages-are-late

  - name: poison messages, but not the retries of a busy queue
    interval: 1m
    input_series:
      - {series: 'weir_queue_redeliveries_total{queue="a"}', values: 0+20x20}
      - {series: 'weir_queue_completions_total{queue="a"}', values: 0x20}
      - {series: 'weir_queue_redeliveries_total{queue="b"}', values: 0+20x20}
      - {series: 'weir_queue_completions_total{queue="b"}', values: 0+900x20}
    alert_rule_test:
      - eval_time: 10m
        alertname: WeirMessagesRedelivered
        exp_alerts:
          - exp_labels: {queue: a, severity: warning}
            exp_annotations:
              summary: "More messages of queue a come back than are completed."
              description: Workers refuse them or crash on them. Give the queue a delivery limit and a dead-letter queue.
              runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#messages-are-late

  - name: old messages, but not dead letters
    interval: 1m
    input_series:
      - {series: 'weir_queue_oldest_message_age_seconds{queue="deadlines"}', values: 1700+60x10}
      - {series: 'weir_queue_oldest_message_age_seconds{queue="main/orders.DLQ"}', values: 9000x10}
      - {series: 'weir_queue_oldest_message_age_seconds{queue="b"}', values: 60x10}
    alert_rule_test:
      - eval_time: 8m
        alertname: WeirOldMessages
        exp_alerts:
          - exp_labels: {queue: deadlines, severity: warning}
            exp_annotations:
              summary: "A message has waited in queue deadlines for over half an hour."
              description: Check that the queue has workers, and that they keep up.
              runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#messages-are-late

  - name: dead letters that grow, but not those that lie there
    interval: 1m
    input_series:
      - {series: 'weir_queue_messages{state="ready",queue="mail-dead-letter"}', values: 0+1x20}
      - {series: 'weir_queue_messages{state="ready",queue="old-dlq"}', values: 50x20}
      - {series: 'weir_queue_messages{state="ready",queue="orders"}', values: 0+9x20}
    alert_rule_test:
      - eval_time: 10m
        alertname: WeirDeadLettersGrowing
        exp_alerts:
          - exp_labels: {queue: mail-dead-letter, severity: warning}
            exp_annotations:
              summary: "Dead-letter queue mail-dead-letter is growing."
              description: Its messages failed too often, or expired. Look at them and at the workers' logs.
              runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#messages-are-late

  - name: the budget burns only while many messages are late, and still are
    interval: 1m
    input_series:
      - {series: 'weir_autoscaler_messages_started_total{namespace="shop",name="slow",result="late"}', values: 0+50x70}
      - {series: 'weir_autoscaler_messages_started_total{namespace="shop",name="slow",result="on_time"}', values: 0+50x70}
      - {series: 'weir_autoscaler_messages_started_total{namespace="shop",name="over",result="late"}', values: 0+90x50 4500x20}
      - {series: 'weir_autoscaler_messages_started_total{namespace="shop",name="over",result="on_time"}', values: 0+10x70}
      - {series: 'weir_autoscaler_messages_started_total{namespace="shop",name="quiet",result="late"}', values: 0+0.25x70}
      - {series: 'weir_autoscaler_messages_started_total{namespace="shop",name="hidden",result="late"}', values: 0+5x70}
      - {series: 'weir_autoscaler_messages_started_total{namespace="shop",name="hidden",result="unknown"}', values: 0+95x70}
    alert_rule_test:
      - eval_time: 65m
        alertname: WeirWaitBudgetBurning
        exp_alerts:
          - exp_labels: {namespace: shop, name: slow, severity: critical}
            exp_annotations:
              summary: 50% of the last hour's messages of shop/slow were late.
              description: Run `weir-scaler explain` for what holds the size.
              runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#messages-are-late

  - name: nothing completes beside a backlog
    interval: 1m
    input_series:
      - {series: 'weir_queue_completions_total{queue="hung"}', values: 0+9x10 90x40}
      - {series: 'weir_queue_messages{queue="hung",state="in_flight"}', values: 4x50}
      - {series: 'weir_queue_messages{queue="hung",state="ready"}', values: 80x50}
      - {series: 'weir_queue_completions_total{queue="slow"}', values: 0+1x50}
      - {series: 'weir_queue_messages{queue="slow",state="in_flight"}', values: 4x50}
      - {series: 'weir_queue_messages{queue="slow",state="ready"}', values: 80x50}
      - {series: 'weir_queue_completions_total{queue="parked"}', values: 7x50}
      - {series: 'weir_queue_messages{queue="parked",state="in_flight"}', values: 200x50}
      - {series: 'weir_queue_messages{queue="parked",state="ready"}', values: 0x50}
    alert_rule_test:
      - {eval_time: 35m, alertname: WeirNothingCompletes}
      - eval_time: 42m
        alertname: WeirNothingCompletes
        exp_alerts:
          - exp_labels: {queue: hung, severity: warning}
            exp_annotations:
              summary: Workers hold messages of queue hung, and complete none.
              description: Unless its jobs take over 15 minutes, check what the workers depend on.
              runbook_url: https://github.com/weirscale/weir/blob/main/docs/troubleshooting.md#messages-are-late
