---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: idlers.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: Idler
    listKind: IdlerList
    plural: idlers
    singular: idler
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.phaseSince
      name: Since
      type: date
    - jsonPath: .spec.wantIdle
      name: Want Idle
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.reason
      name: Reason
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
        description: |-
          Idler puts a group of workloads to sleep, and brings each back at the size
          that it had.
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
            description: IdlerSpec says what sleeps together, and when.
            properties:
              idleTimeout:
                description: |-
                  IdleTimeout is how long idling may take before it is reported as late.
                  The default is 5m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at most a year, such as 30s, 5m or
                    1h30m
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h))+$')
                    && duration(self) <= duration('8760h')
              idleWhen:
                description: IdleWhen puts the group to sleep once every rule holds.
                items:
                  description: |-
                    IdleRule holds once a query has had data, none of it above a threshold, for
                    a whole window.
                  properties:
                    query:
                      description: Query is PromQL. Of several series, the highest
                        counts.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    threshold:
                      description: Threshold is the highest value that counts as unused.
                      type: number
                    window:
                      description: Window is how long the query must have stayed at
                        or below the threshold.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be at least 1s
                        rule: '!self.matches(''^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h))+$'')
                          || duration(self) >= duration(''1s'')'
                      - message: must be a duration of at most a year, such as 30s,
                          5m or 1h30m
                        rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h))+$')
                          && duration(self) <= duration('8760h')
                  required:
                  - query
                  - threshold
                  - window
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              targets:
                description: |-
                  Targets are the members of the group. One that is taken off the list is
                  restored.
                items:
                  description: |-
                    IdlerTarget is a workload that is scaled to zero, or an object with a field
                    that puts it to sleep.
                  properties:
                    apiVersion:
                      default: apps/v1
                      description: APIVersion of the workload.
                      maxLength: 317
                      pattern: ^([a-z0-9.-]+/)?[a-z0-9]+$
                      type: string
                    field:
                      description: |-
                        Field is set instead of the target's size. The scaler must have been told
                        to allow this kind and path.
                      properties:
                        idle:
                          description: Idle is the field's value while the group is
                            idle.
                          x-kubernetes-preserve-unknown-fields: true
                        path:
                          description: Path is a JSON pointer, such as /spec/suspend.
                          maxLength: 256
                          pattern: ^(/([^/~]|~[01])+)+$
                          type: string
                        waitUntil:
                          description: WaitUntil keeps the group Idling or Waking
                            until the target's status follows.
                          properties:
                            awake:
                              description: Awake is the value to wait for while waking.
                                Unset, waking does not wait.
                              x-kubernetes-preserve-unknown-fields: true
                            idle:
                              description: Idle is the value to wait for while idling.
                                Unset, idling does not wait.
                              x-kubernetes-preserve-unknown-fields: true
                            path:
                              description: Path is a JSON pointer, such as /status/phase.
                              maxLength: 256
                              pattern: ^(/([^/~]|~[01])+)+$
                              type: string
                          required:
                          - path
                          type: object
                        waitWhile:
                          description: WaitWhile puts off idling this target while
                            it reports that it is busy.
                          properties:
                            equals:
                              description: |-
                                Equals is the value that means busy. Unset, any value does but false, 0
                                and an empty string, list or object.
                              x-kubernetes-preserve-unknown-fields: true
                            path:
                              description: Path is a JSON pointer, such as /status/active.
                              maxLength: 256
                              pattern: ^(/([^/~]|~[01])+)+$
                              type: string
                          required:
                          - path
                          type: object
                      required:
                      - idle
                      - path
                      type: object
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
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: a target must not be listed twice
                  rule: self.all(a, self.exists_one(b, a.name == b.name && a.kind
                    == b.kind && a.apiVersion == b.apiVersion && has(a.field) == has(b.field)
                    && (!has(a.field) || a.field.path == b.field.path)))
              triggerServices:
                description: TriggerServices must each have a ready endpoint for the
                  group to be Awake.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: set
              wakeOn:
                description: |-
                  WakeOn lists queues. A message on any of them wakes the group, and keeps
                  idleWhen from putting it to sleep.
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
                type: array
                x-kubernetes-list-type: atomic
              wakeOnRequest:
                description: |-
                  WakeOnRequest lists Services. While the group sleeps, a connection to one is
                  held, wakes the group, and is passed to a ready pod.
                items:
                  description: WakeOnRequest is a Service whose callers wake the group.
                  properties:
                    ignorePaths:
                      description: IgnorePaths are answered with 200, and wake nothing,
                        when plain HTTP gets them.
                      items:
                        maxLength: 1024
                        type: string
                        x-kubernetes-validations:
                        - message: must be a whole path such as /healthz, without
                            a query or wildcard
                          rule: self.matches('^/[^?#* ]*$')
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    service:
                      description: Service is in the Idler's namespace, and has a
                        cluster IP and a selector.
                      maxLength: 63
                      pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                      type: string
                    timeout:
                      description: Timeout is how long a connection is held. The default
                        is 2m.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be from 1s to 1h
                        rule: '!self.matches(''^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h))+$'')
                          || duration(self) >= duration(''1s'') && duration(self)
                          <= duration(''1h'')'
                      - message: must be a duration of at most a year, such as 30s,
                          5m or 1h30m
                        rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h))+$')
                          && duration(self) <= duration('8760h')
                  required:
                  - service
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - service
                x-kubernetes-list-type: map
              wakeTimeout:
                description: |-
                  WakeTimeout is how long waking may take before it is reported as late, and
                  the members' autoscalers resume. The default is 5m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at most a year, such as 30s, 5m or
                    1h30m
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h))+$')
                    && duration(self) <= duration('8760h')
              wantIdle:
                description: |-
                  WantIdle holds the group idle or awake. Unset, idleWhen, wakeOn and
                  wakeOnRequest decide.
                type: boolean
            type: object
          status:
            description: IdlerStatus is where the group is, and all that is needed
              to wake it.
            properties:
              autoscalersResumed:
                description: |-
                  AutoscalersResumed means that the members' autoscalers run although the
                  group is Waking: it is late, or it was not asleep and lacks an endpoint.
                type: boolean
              conditions:
                description: Conditions are Ready, OnTime and TimeToFinish. True is
                  the good state of each.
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
              lastScaleEvent:
                description: LastScaleEvent is the last time that the group began
                  to idle or to wake.
                properties:
                  message:
                    description: Message gives the cause in a sentence.
                    type: string
                  reason:
                    description: Reason says what caused it.
                    type: string
                  time:
                    description: Time is when it began.
                    format: date-time
                    type: string
                  type:
                    description: Type is Idling or Waking.
                    enum:
                    - Awake
                    - Idling
                    - Idle
                    - Waking
                    type: string
                required:
                - reason
                - time
                - type
                type: object
              message:
                description: Message gives the reason in a sentence, with whatever
                  is being waited for.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status is about.
                format: int64
                type: integer
              phase:
                description: Phase is Awake, Idling, Idle or Waking.
                enum:
                - Awake
                - Idling
                - Idle
                - Waking
                type: string
              phaseSince:
                description: PhaseSince is when the phase began.
                format: date-time
                type: string
              reason:
                description: Reason says why the group is in this phase.
                type: string
              records:
                description: Records hold what each target had before it was put to
                  sleep.
                items:
                  description: IdlerRecord is what to give back to one target.
                  properties:
                    apiVersion:
                      default: apps/v1
                      description: APIVersion of the workload.
                      maxLength: 317
                      pattern: ^([a-z0-9.-]+/)?[a-z0-9]+$
                      type: string
                    field:
                      description: Field is what a field target had.
                      properties:
                        absent:
                          description: Absent is the outermost part of the path that
                            did not exist.
                          type: string
                        idle:
                          description: Idle is the value that it was given.
                          x-kubernetes-preserve-unknown-fields: true
                        path:
                          description: Path is the field's JSON pointer.
                          type: string
                        value:
                          description: Value is what it held, unless it was absent.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - idle
                      - path
                      type: object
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
                    replicas:
                      description: Replicas is the size that a workload had.
                      format: int32
                      minimum: 1
                      type: integer
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              release:
                description: Release is the namespace and name of the scaler that
                  runs it.
                type: string
              requests:
                description: Requests are the callers of each wakeOnRequest Service.
                items:
                  description: RequestStatus is the callers that Weir holds for one
                    Service.
                  properties:
                    lastWait:
                      description: LastWait is the longest that a caller waited, the
                        last time that any did.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration of at most a year, such as 30s,
                          5m or 1h30m
                        rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h))+$')
                          && duration(self) <= duration('8760h')
                    service:
                      description: Service is its name.
                      type: string
                    waiting:
                      description: Waiting is how many are held, as of at most a second
                        ago.
                      format: int32
                      type: integer
                    waitingSince:
                      description: WaitingSince is when the first of them came.
                      format: date-time
                      type: string
                  required:
                  - service
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              terminations:
                description: Terminations hold what is known of how each workload's
                  removed pods end.
                items:
                  description: TargetTermination is the Termination of one of an Idler's
                    targets.
                  properties:
                    apiVersion:
                      default: apps/v1
                      description: APIVersion of the workload.
                      maxLength: 317
                      pattern: ^([a-z0-9.-]+/)?[a-z0-9]+$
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
                      description: KilledAfterSeconds is the longest grace period
                        that a pod used up.
                      format: int64
                      type: integer
                    kind:
                      default: Deployment
                      description: Kind of the workload.
                      maxLength: 63
                      pattern: ^[A-Za-z][A-Za-z0-9]*$
                      type: string
                    longestFinishSeconds:
                      description: LongestFinishSeconds is the longest that a pod
                        took to end by itself, where that was over its own grace period.
                      format: int64
                      type: integer
                    name:
                      description: Name of the workload.
                      maxLength: 253
                      pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                      type: string
                    onSIGTERM:
                      description: OnSIGTERM is Exits, AbandonsJob or Ignored, once
                        that has been seen.
                      type: string
                    templateHash:
                      description: TemplateHash identifies the pod template that onSIGTERM,
                        killedAfterSeconds and longestFinishSeconds are about.
                      type: string
                    templateSince:
                      description: TemplateSince is when that template was seen to
                        replace another. Pods that were removed before then do not
                        count.
                      format: date-time
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              unreadyServices:
                description: UnreadyServices are the trigger Services that have no
                  ready endpoint.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              windowStart:
                description: |-
                  WindowStart is when the group became Awake or the spec was last edited,
                  whichever is later. idleWhen waits its longest window from then.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
