---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: queueautoscalers.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: QueueAutoscaler
    listKind: QueueAutoscalerList
    plural: queueautoscalers
    shortNames:
    - qas
    singular: queueautoscaler
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.scaleTargetRef.name
      name: Target
      type: string
    - jsonPath: .status.backlog
      name: Backlog
      type: integer
    - jsonPath: .status.currentReplicas
      name: Current
      type: integer
    - jsonPath: .status.desiredReplicas
      name: Desired
      type: integer
    - jsonPath: .spec.maxReplicas
      name: Max
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.pods
      name: Pods
      type: string
    - jsonPath: .status.trouble
      name: Trouble
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: QueueAutoscaler sizes a workload by the queues that it consumes.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: QueueAutoscalerSpec says what to scale, by which queues,
              and within which limits.
            properties:
              budget:
                description: Budget is a limit that is shared with other autoscalers.
                properties:
                  cost:
                    description: Cost is what one replica takes from it. The default
                      is 1.
                    format: int32
                    maximum: 1000000
                    minimum: 1
                    type: integer
                  name:
                    description: Name of the budget. While there is none of that name,
                      the workload does not grow.
                    maxLength: 253
                    pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              busyProbe:
                description: BusyProbe asks each pod whether it is working, so that
                  idle ones go first.
                properties:
                  metric:
                    description: |-
                      Metric names a gauge that the endpoint serves in Prometheus's text format.
                      The pod is then busy while the gauge's series sum to more than 0.
                    maxLength: 253
                    pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                    type: string
                  path:
                    description: Path of the endpoint.
                    maxLength: 1024
                    pattern: ^/[!-~]*$
                    type: string
                  port:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Port is a number, or the name of a container port.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a port from 1 to 65535, or a container port's
                        name
                      rule: 'type(self) == int ? self >= 1 && self <= 65535 : self.matches(''^[a-z0-9-]{0,14}[a-z][a-z0-9-]{0,14}$'')'
                required:
                - path
                - port
                type: object
              concurrency:
                description: |-
                  Concurrency is how many jobs one pod runs at once. The wait rule learns
                  it where it is unset; the backlog rule takes 1.
                format: int32
                maximum: 2147483647
                minimum: 1
                type: integer
              disruptionWindow:
                description: |-
                  DisruptionWindow is the sliding window of maxDisruption and maxScaleDown.
                  The default is 30s.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at most a year, such as 30s, 5m or
                    1h30m
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h))+$')
                    && duration(self) <= duration('8760h')
              dryRun:
                description: DryRun decides and reports, but never writes to the target.
                type: boolean
              excludeInFlight:
                description: |-
                  ExcludeInFlight has the backlog rule count only ready messages. Those in
                  flight still keep the last replica.
                type: boolean
              fallback:
                description: Fallback raises the size when readings stay away. The
                  default is to hold.
                properties:
                  after:
                    description: After is how long readings must have been away. The
                      default is 1m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at most a year, such as 30s,
                        5m or 1h30m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h))+$')
                        && duration(self) <= duration('8760h')
                  replicas:
                    description: Replicas is the least size while readings are away.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                required:
                - replicas
                type: object
              idleAfter:
                description: |-
                  IdleAfter is how long the queues must be empty and still before the last
                  replica goes. The default is 60s, and 5m on SQS.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at most a year, such as 30s, 5m or
                    1h30m
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h))+$')
                    && duration(self) <= duration('8760h')
              maxBusyWait:
                description: |-
                  MaxBusyWait is how long busy pods can block a scale-down or an eviction, and the
                  most time that a removed pod is given to finish. The default is 1h.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at most a year, such as 30s, 5m or
                    1h30m
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h))+$')
                    && duration(self) <= duration('8760h')
              maxDisruption:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  MaxDisruption is the most replicas removed in one disruptionWindow: a
                  count, or a share that is rounded up. The default is 100%.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a count such as 3, or a share from 0% to 100%
                  rule: 'type(self) == int ? self >= 0 && self <= 2147483647 : self.matches(''^(100|[0-9]{1,2})%$'')'
              maxReplicas:
                description: MaxReplicas is the highest size. It beats every floor.
                format: int32
                maximum: 2147483647
                minimum: 1
                type: integer
              maxScaleDown:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  MaxScaleDown is such a limit too, but it also holds when every worker is
                  idle, all the way to zero. The default is no limit.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a count such as 3, or a share from 0% to 100%
                  rule: 'type(self) == int ? self >= 0 && self <= 2147483647 : self.matches(''^(100|[0-9]{1,2})%$'')'
              maxScaleUp:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  MaxScaleUp is the most replicas added in one scaleUpWindow: a count or
                  a share, and at least one replica. The default is no limit.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a count of at least 1, or a share such as 50%
                  rule: 'type(self) == int ? self >= 1 && self <= 2147483647 : self.matches(''^[1-9][0-9]{0,4}%$'')'
              minReplicas:
                description: MinReplicas is the lowest size. The default, 0, lets
                  the workload sleep.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              paused:
                description: Paused leaves the target alone.
                type: boolean
              pausedReplicas:
                description: PausedReplicas pins the target to this size, whether
                  or not paused is set.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              queues:
                description: |-
                  Queues that the workload consumes. Their demand is summed. They may be left
                  out where there is a signal.
                items:
                  description: |-
                    QueueRef names a queue that the exporter was given, a queue on one of its
                    brokers, or one that Prometheus knows. It is never a URL.
                  properties:
                    broker:
                      description: Broker is the name of one of the exporter's brokers.
                      maxLength: 63
                      pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                      type: string
                    maxConsumers:
                      description: |-
                        MaxConsumers is how many pods the queue can feed at once, such as the
                        number of its FIFO groups. Only an autoscaler uses it.
                      format: int32
                      maximum: 2147483647
                      minimum: 1
                      type: integer
                    name:
                      description: Name of the queue. On a NATS broker it is STREAM/consumer.
                      maxLength: 512
                      minLength: 1
                      type: string
                    prometheus:
                      description: Prometheus reads the queue through queries. Its
                        name is then only a label.
                      properties:
                        arrivals:
                          description: Arrivals is a running total of the messages
                            that have entered, not a rate.
                          maxLength: 4096
                          type: string
                        completions:
                          description: Completions is a running total of the messages
                            that are done, not a rate.
                          maxLength: 4096
                          type: string
                        inFlight:
                          description: InFlight is the messages that workers hold
                            and that Ready leaves out.
                          maxLength: 4096
                          type: string
                        ready:
                          description: Ready is the messages that wait.
                          maxLength: 4096
                          minLength: 1
                          type: string
                      required:
                      - ready
                      type: object
                    targetMessagesPerWorker:
                      description: TargetMessagesPerWorker replaces the autoscaler's
                        target for this queue.
                      format: int32
                      maximum: 2147483647
                      minimum: 1
                      type: integer
                    targetWait:
                      description: TargetWait replaces the autoscaler's target for
                        this queue.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be more than zero
                        rule: '!self.matches(''^(0+([.]0+)?(ms|s|m|h))+$'')'
                      - message: must be a duration of at most a year, such as 30s,
                          5m or 1h30m
                        rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h))+$')
                          && duration(self) <= duration('8760h')
                    vhost:
                      description: |-
                        Vhost is another virtual host of a RabbitMQ broker. The broker's _VHOSTS
                        setting must allow it for this namespace.
                      maxLength: 255
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set broker or prometheus, not both
                    rule: '!has(self.broker) || !has(self.prometheus)'
                  - message: 'without broker, name is a queue''s name in the exporter:
                      lower-case letters, digits and ''-'''
                    rule: has(self.broker) || self.name.matches('^[a-z0-9]([a-z0-9-]*[a-z0-9])?$')
                  - message: vhost needs broker
                    rule: '!has(self.vhost) || has(self.broker)'
                  - message: set targetWait or targetMessagesPerWorker, not both
                    rule: '!(has(self.targetWait) && has(self.targetMessagesPerWorker))'
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              replicasOnDelete:
                description: |-
                  ReplicasOnDelete is the least size to leave when the autoscaler is deleted.
                  The default is 1, except for Jobs.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              scaleDownDelay:
                description: |-
                  ScaleDownDelay is how long after any scaling nothing is removed. The
                  default is 60s; the wait rule picks its own.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at most a year, such as 30s, 5m or
                    1h30m
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h))+$')
                    && duration(self) <= duration('8760h')
              scaleTargetRef:
                description: |-
                  ScaleTargetRef is the workload to scale. It needs a /scale subresource, or
                  is a suspended batch/v1 CronJob to start Jobs from.
                properties:
                  apiVersion:
                    default: apps/v1
                    description: APIVersion of the workload.
                    maxLength: 317
                    pattern: ^([a-z0-9.-]+/)?[a-z0-9]+$
                    type: string
                  kind:
                    default: Deployment
                    description: Kind of the workload.
                    maxLength: 63
                    pattern: ^[A-Za-z][A-Za-z0-9]*$
                    type: string
                  name:
                    description: Name of the workload.
                    maxLength: 253
                    pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              scaleUpWindow:
                description: ScaleUpWindow is the sliding window of maxScaleUp. The
                  default is disruptionWindow.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at most a year, such as 30s, 5m or
                    1h30m
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h))+$')
                    && duration(self) <= duration('8760h')
              schedules:
                description: Schedules set other bounds between two cron times.
                items:
                  description: Schedule replaces the bounds from one cron time until
                    another.
                  properties:
                    end:
                      description: End is a cron expression of five fields.
                      maxLength: 128
                      type: string
                      x-kubernetes-validations:
                      - message: must be five cron fields, such as '0 18 * * 1-5'
                        rule: self.matches('^ *([0-9A-Za-z*?,/-]+ +){4}[0-9A-Za-z*?,/-]+
                          *$')
                    maxReplicas:
                      description: MaxReplicas while the schedule is on.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    minReplicas:
                      description: MinReplicas while the schedule is on.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    start:
                      description: Start is a cron expression of five fields, such
                        as "0 8 * * 1-5".
                      maxLength: 128
                      type: string
                      x-kubernetes-validations:
                      - message: must be five cron fields, such as '0 8 * * 1-5'
                        rule: self.matches('^ *([0-9A-Za-z*?,/-]+ +){4}[0-9A-Za-z*?,/-]+
                          *$')
                    timeZone:
                      description: TimeZone is an IANA name such as Europe/Berlin.
                        The default is UTC.
                      maxLength: 64
                      type: string
                  required:
                  - end
                  - start
                  type: object
                  x-kubernetes-validations:
                  - message: set minReplicas, maxReplicas or both
                    rule: has(self.minReplicas) || has(self.maxReplicas)
                  - message: minReplicas must not exceed maxReplicas
                    rule: '!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas
                      <= self.maxReplicas'
                  - message: start and end must differ
                    rule: self.start != self.end
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              secondsToProcessOneJob:
                description: |-
                  SecondsToProcessOneJob sets the velocity minimum. The wait rule learns it
                  and takes this as a first guess.
                maximum: 31536000
                minimum: 0
                type: number
              signals:
                description: Signals are PromQL values that propose a size beside
                  the queues.
                items:
                  description: |-
                    Signal proposes ceil(replicas × (value / setpoint)^slope), or else
                    ceil(value / perReplica).
                  properties:
                    perReplica:
                      description: |-
                        PerReplica is how much of the value one replica handles. Unlike a setpoint,
                        it can wake a workload from zero.
                      exclusiveMinimum: true
                      minimum: 0
                      type: number
                    query:
                      description: Query is PromQL that gives one value.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    setpoint:
                      description: Setpoint is the value at which the size is right.
                      exclusiveMinimum: true
                      minimum: 0
                      type: number
                    slope:
                      description: |-
                        Slope is how strongly the size follows the value. The default is 1; a
                        negative slope suits a value that falls under load.
                      maximum: 10
                      minimum: -10
                      type: number
                  required:
                  - query
                  type: object
                  x-kubernetes-validations:
                  - message: must have either setpoint or perReplica
                    rule: has(self.setpoint) != has(self.perReplica)
                  - message: slope needs setpoint
                    rule: '!has(self.slope) || has(self.setpoint)'
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              stabilizationWindow:
                description: |-
                  StabilizationWindow holds the highest demand of this long a time, as an
                  HPA does before it scales down. The default is none.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at most a year, such as 30s, 5m or
                    1h30m
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h))+$')
                    && duration(self) <= duration('8760h')
              targetMessagesPerWorker:
                description: |-
                  TargetMessagesPerWorker picks the backlog rule: one replica for this many
                  ready and in-flight messages.
                format: int32
                maximum: 2147483647
                minimum: 1
                type: integer
              targetWait:
                description: |-
                  TargetWait is the time within which 95% of messages should start. The
                  default is 30s, unless targetMessagesPerWorker is set.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be more than zero
                  rule: '!self.matches(''^(0+([.]0+)?(ms|s|m|h))+$'')'
                - message: must be a duration of at most a year, such as 30s, 5m or
                    1h30m
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h))+$')
                    && duration(self) <= duration('8760h')
              warmUp:
                description: |-
                  WarmUp is how long after the target is created, or its pod template
                  changes, at least one replica is kept. The default is 2m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at most a year, such as 30s, 5m or
                    1h30m
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h))+$')
                    && duration(self) <= duration('8760h')
            required:
            - maxReplicas
            - scaleTargetRef
            type: object
            x-kubernetes-validations:
            - message: minReplicas must not exceed maxReplicas
              rule: '!has(self.minReplicas) || self.minReplicas <= self.maxReplicas'
            - message: set targetWait or targetMessagesPerWorker, not both
              rule: '!(has(self.targetWait) && has(self.targetMessagesPerWorker))'
            - message: set queues, signals or schedules
              rule: has(self.queues) || has(self.signals) && size(self.signals) >
                0 || has(self.schedules) && size(self.schedules) > 0
            - message: excludeInFlight needs targetMessagesPerWorker
              rule: '!has(self.excludeInFlight) || !self.excludeInFlight || has(self.targetMessagesPerWorker)
                || has(self.queues) && self.queues.exists(q, has(q.targetMessagesPerWorker))'
            - message: replicasOnDelete does not apply to Jobs
              rule: '!has(self.replicasOnDelete) || self.scaleTargetRef.kind != ''CronJob'''
          status:
            default:
              message: No Weir release has picked this up. Check that one runs, and
                that its namespaces and selector include this object.
              reason: NotPickedUp
            description: QueueAutoscalerStatus is what the scaler last saw and decided.
            properties:
              backlog:
                description: |-
                  Backlog is the ready and in-flight messages when status was last written.
                  It is absent while a queue cannot be read.
                format: int64
                type: integer
              blockedSince:
                description: BlockedSince is since when busy pods have held up a scale-down.
                format: date-time
                type: string
              bursts:
                description: Bursts are those that recur, and then the latest ones
                  that have not.
                items:
                  description: Burst is many messages that came at about once.
                  properties:
                    messages:
                      description: Messages is how many it brings.
                      format: int64
                      type: integer
                    periodSeconds:
                      description: PeriodSeconds is the time from one to the next,
                        if it recurs.
                      type: number
                    seconds:
                      description: Seconds is how long it lasts.
                      format: int32
                      type: integer
                    seen:
                      description: Seen is how many bursts the period rests on.
                      format: int32
                      type: integer
                    time:
                      description: Time is when it came or, if it recurs, a time at
                        which it is due.
                      format: date-time
                      type: string
                  required:
                  - messages
                  - time
                  type: object
                maxItems: 12
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: Conditions are led by Ready. True is the good state of
                  each.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              currentReplicas:
                description: CurrentReplicas is the target's spec.replicas.
                format: int32
                type: integer
              desiredReplicas:
                description: DesiredReplicas is the size that the last decision chose.
                format: int32
                type: integer
              drivingQueue:
                description: DrivingQueue is the one of several queues that the size
                  is for.
                type: string
              lastScaleTime:
                description: LastScaleTime is when the target's size last changed.
                format: date-time
                type: string
              learned:
                description: Learned is what the wait rule has measured.
                properties:
                  acknowledges:
                    description: Acknowledges is when the workers acknowledge a message.
                    enum:
                    - Early
                    - Late
                    type: string
                  arrivalsPerSecond:
                    description: ArrivalsPerSecond is the mean arrival rate.
                    type: number
                  avoidableLatePercent:
                    description: |-
                      AvoidableLatePercent is latePercent without the messages that met a limit,
                      or came in a burst that is now forecast. It is set where those are the most.
                    type: number
                  concurrency:
                    description: Concurrency is how many jobs one pod runs at once,
                      or the most that it may run.
                    type: number
                  enoughPods:
                    description: EnoughPods is how many pods reached maxCompletionsPerSecond.
                    type: number
                  fedPods:
                    description: |-
                      FedPods is set once a trial has shown that only so many pods get work,
                      as with a single active consumer or a few message groups.
                    format: int32
                    type: integer
                  jobSeconds:
                    description: JobSeconds is the mean time that one job takes.
                    type: number
                  latePercent:
                    description: |-
                      LatePercent is the share of recent messages that waited longer than
                      targetWait, as estimated from the readings.
                    type: number
                  longestJobSeconds:
                    description: LongestJobSeconds is the longest that a job was seen
                      to take.
                    type: number
                  maxCompletionsPerSecond:
                    description: |-
                      MaxCompletionsPerSecond is set once a trial has shown that more pods
                      complete no more than this, as when they share a database.
                    type: number
                  maxJobSeconds:
                    description: |-
                      MaxJobSeconds is set where the broker counts no completions. The mean
                      job time is at most this.
                    type: number
                  minConcurrency:
                    description: MinConcurrency is the fewest jobs that one pod may
                      run at once.
                    type: number
                  newNodeStartSeconds:
                    description: NewNodeStartSeconds is that time for a pod that needs
                      a new node, where it is far longer.
                    type: number
                  parked:
                    description: Parked is how many of the messages in flight are
                      held for later.
                    format: int64
                    type: integer
                  podStartSeconds:
                    description: PodStartSeconds is the time from ordering a pod until
                      it is ready.
                    type: number
                  prefetch:
                    description: Prefetch is the most messages in flight that one
                      pod was seen to hold.
                    type: number
                  prefetchIsLimit:
                    description: PrefetchIsLimit means that a pod has been seen to
                      take no more than that.
                    type: boolean
                  prefetchIsProven:
                    description: PrefetchIsProven means that added pods took as many,
                      so none of those are parked.
                    type: boolean
                  sleepSeconds:
                    description: SleepSeconds is for how long a worker that found
                      the queue empty may leave a message waiting.
                    format: int32
                    type: integer
                  told:
                    description: |-
                      Told names those of these fields that the spec, the broker or the
                      framework has told. The others are inferred.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              message:
                description: Message gives the last decision in a sentence.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status is about.
                format: int64
                type: integer
              pods:
                description: Pods is the ready pods and the current replicas, such
                  as 0/7.
                type: string
              podsMarked:
                description: PodsMarked means that some pods may have a deletion cost
                  that is to be put back.
                type: boolean
              readyReplicas:
                description: ReadyReplicas is how many of the target's pods are ready.
                format: int32
                type: integer
              reason:
                description: Reason names the step that settled the last decision.
                type: string
              recentChanges:
                description: |-
                  RecentChanges are the changes that still count against maxDisruption,
                  maxScaleDown or maxScaleUp, oldest first.
                items:
                  description: ScaleChange is one change of the target's size.
                  properties:
                    from:
                      description: From is the size before.
                      format: int32
                      type: integer
                    time:
                      description: Time of the change.
                      format: date-time
                      type: string
                    to:
                      description: To is the size after.
                      format: int32
                      type: integer
                    undone:
                      description: |-
                        Undone counts replicas that were both added and removed, where this entry
                        stands for several changes.
                      format: int32
                      type: integer
                  required:
                  - from
                  - time
                  - to
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              removal:
                description: Removal is what scale-downs have shown of the pods, and
                  what is left of the last one.
                properties:
                  busySource:
                    description: BusySource is what told idle pods from busy ones
                      at the last look, if it worked.
                    type: string
                  deleteRefused:
                    description: DeleteRefused means that Weir was not allowed to
                      list or delete the pods at the last try.
                    type: boolean
                  finishingUntil:
                    description: FinishingUntil is when the last removed pod's time
                      runs out, while one may still be running.
                    format: date-time
                    type: string
                  graceSeconds:
                    description: GraceSeconds is the grace period that the longest
                      jobs call for, where that is over ten minutes.
                    format: int64
                    type: integer
                  killedAfterSeconds:
                    description: KilledAfterSeconds is the longest grace period that
                      a pod used up.
                    format: int64
                    type: integer
                  longestFinishSeconds:
                    description: LongestFinishSeconds is the longest that a pod took
                      to end by itself, where that was over its own grace period.
                    format: int64
                    type: integer
                  onSIGTERM:
                    description: OnSIGTERM is Exits, AbandonsJob or Ignored, once
                      that has been seen.
                    type: string
                  templateHash:
                    description: TemplateHash identifies the pod template that onSIGTERM,
                      killedAfterSeconds and longestFinishSeconds are about.
                    type: string
                  templateSince:
                    description: TemplateSince is when that template was seen to replace
                      another. Pods that were removed before then do not count.
                    format: date-time
                    type: string
                  unwritten:
                    description: Unwritten is a scale-down whose pods may have been
                      deleted, and whose size has not been written.
                    properties:
                      from:
                        description: From is the size before.
                        format: int32
                        type: integer
                      time:
                        description: Time is that of the last try.
                        format: date-time
                        type: string
                      to:
                        description: To is the size that was to be written.
                        format: int32
                        type: integer
                      victim:
                        description: Victim is the UID of one of the pods. While that
                          one runs, the deletion has not begun.
                        type: string
                    required:
                    - from
                    - time
                    - to
                    type: object
                type: object
              silentSince:
                description: |-
                  SilentSince is since when there has been work and no job was seen to finish.
                  It is set once that is unusually long.
                format: date-time
                type: string
              template:
                description: Template tracks the target's pod template, for warmUp.
                properties:
                  hash:
                    description: Hash identifies the pod template.
                    type: string
                  since:
                    description: Since is when the target was created or its template
                      last changed.
                    format: date-time
                    type: string
                required:
                - hash
                - since
                type: object
              trouble:
                description: Trouble is the reason of the first condition that needs
                  attention.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
