apiVersion: v1
items:
- apiVersion: weir.dev/v1alpha1
  kind: QueueAutoscaler
  metadata:
    creationTimestamp: "2026-12-31T05:08:56Z"
    generation: 1
    name: batch
    namespace: default
    resourceVersion: "452"
    uid: 23a2da11-a6cb-4235-9efb-f95ed8edbc0a
  spec:
    budget:
      name: database
    maxReplicas: 6
    queues:
    - name: batch
    replicasOnDelete: 0
    scaleTargetRef:
      apiVersion: apps/v1
      kind: Deployment
      name: batch
    targetWait: 10s
  status:
    backlog: 0
    bursts:
    - messages: 60
      periodSeconds: 59.8
      seen: 3
      time: "2026-12-31T05:12:17Z"
    conditions:
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: The queues and the target can be read.
      observedGeneration: 1
      reason: Active
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: Nothing else keeps changing the target's replicas.
      observedGeneration: 1
      reason: NoOtherWriter
      status: "True"
      type: SoleWriter
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: 'Victims are not chosen: enough replicas are kept for the messages
        in flight, but a busy pod may be among those that go. Set busyProbe to remove
        idle ones.'
      observedGeneration: 1
      reason: VictimsNotChosen
      status: "False"
      type: BusyPodsProtected
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: The size is kept within budget database.
      observedGeneration: 1
      reason: BudgetShared
      status: "True"
      type: BudgetAvailable
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: No sign of stuck pods or stalled work.
      observedGeneration: 1
      reason: Working
      status: "True"
      type: WorkersHealthy
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: Nothing keeps messages from starting within targetWait.
      observedGeneration: 1
      reason: OnTarget
      status: "True"
      type: WaitTargetMet
    - lastTransitionTime: "2026-12-31T05:09:17Z"
      message: Jobs of twice the mean time end within terminationGracePeriodSeconds.
      observedGeneration: 1
      reason: JobsFit
      status: "True"
      type: GracePeriodSufficient
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: The brokers count arrivals and completions.
      observedGeneration: 1
      reason: Counters
      status: "True"
      type: ThroughputKnown
    currentReplicas: 1
    desiredReplicas: 1
    lastScaleTime: "2026-12-31T05:11:22Z"
    learned:
      arrivalsPerSecond: 0.77
      concurrency: 1
      jobSeconds: 0.29
      latePercent: 0
      podStartSeconds: 1.1
    message: 'Staying at 1 replica: the last replica stays until the queues have been
      empty and still for 1m.'
    observedGeneration: 1
    pods: 1/1
    readyReplicas: 1
    reason: IdleAfter
    template:
      hash: 386uuimodz3ae
      since: "2026-12-31T05:08:56Z"
- apiVersion: weir.dev/v1alpha1
  kind: QueueAutoscaler
  metadata:
    creationTimestamp: "2026-12-31T05:08:56Z"
    generation: 1
    name: orders
    namespace: default
    resourceVersion: "306"
    uid: 71ff1a7d-648b-4da4-80ec-5188d918152f
  spec:
    budget:
      cost: 2
      name: database
    disruptionWindow: 1h
    idleAfter: 1h
    maxReplicas: 12
    maxScaleUp: 50
    queues:
    - maxConsumers: 12
      name: orders
    scaleTargetRef:
      apiVersion: apps/v1
      kind: Deployment
      name: orders
    targetWait: 10s
  status:
    backlog: 24
    conditions:
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: The queues and the target can be read.
      observedGeneration: 1
      reason: Active
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: Nothing else keeps changing the target's replicas.
      observedGeneration: 1
      reason: NoOtherWriter
      status: "True"
      type: SoleWriter
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: 'Victims are not chosen: enough replicas are kept for the messages
        in flight, but a busy pod may be among those that go. Set busyProbe to remove
        idle ones.'
      observedGeneration: 1
      reason: VictimsNotChosen
      status: "False"
      type: BusyPodsProtected
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: The size is kept within budget database.
      observedGeneration: 1
      reason: BudgetShared
      status: "True"
      type: BudgetAvailable
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: No sign of stuck pods or stalled work.
      observedGeneration: 1
      reason: Working
      status: "True"
      type: WorkersHealthy
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: Nothing keeps messages from starting within targetWait.
      observedGeneration: 1
      reason: OnTarget
      status: "True"
      type: WaitTargetMet
    - lastTransitionTime: "2026-12-31T05:09:00Z"
      message: Jobs of twice the mean time end within terminationGracePeriodSeconds.
      observedGeneration: 1
      reason: JobsFit
      status: "True"
      type: GracePeriodSufficient
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: The brokers count arrivals and completions.
      observedGeneration: 1
      reason: Counters
      status: "True"
      type: ThroughputKnown
    currentReplicas: 3
    desiredReplicas: 3
    lastScaleTime: "2026-12-31T05:09:11Z"
    learned:
      arrivalsPerSecond: 3.1
      concurrency: 1
      jobSeconds: 0.96
      latePercent: 0
      podStartSeconds: 1
    message: 'Staying at 3 replicas: 21 messages must start within 10s. In the next
      8.1s, 21 are due, present pods will start 25.4, and each new pod 8.39 (0.957s
      a job, 1.03s to start a pod).'
    observedGeneration: 1
    pods: 3/3
    readyReplicas: 3
    reason: WaitTarget
    recentChanges:
    - from: 0
      time: "2026-12-31T05:08:57.327924Z"
      to: 1
    - from: 1
      time: "2026-12-31T05:08:59.653133Z"
      to: 2
    - from: 2
      time: "2026-12-31T05:09:11.673722Z"
      to: 3
    template:
      hash: 2xfrnoogyttvt
      since: "2026-12-31T05:08:53Z"
- apiVersion: weir.dev/v1alpha1
  kind: QueueAutoscaler
  metadata:
    creationTimestamp: "2026-12-31T05:08:56Z"
    generation: 1
    name: reports
    namespace: default
    resourceVersion: "417"
    uid: f82d818b-1c31-48e1-a88e-cb786229d814
  spec:
    disruptionWindow: 1h
    fallback:
      after: 5m
      replicas: 4
    maxDisruption: 20%
    maxReplicas: 20
    maxScaleDown: 5
    minReplicas: 1
    queues:
    - name: reports
    replicasOnDelete: 2
    scaleDownDelay: 0s
    scaleTargetRef:
      apiVersion: apps/v1
      kind: Deployment
      name: reports
    schedules:
    - end: 0 18 * * 1-5
      minReplicas: 2
      start: 0 8 * * 1-5
      timeZone: Europe/Berlin
    secondsToProcessOneJob: 1.5
    targetMessagesPerWorker: 1
    warmUp: 0s
  status:
    backlog: 1
    conditions:
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: The queues and the target can be read.
      observedGeneration: 1
      reason: Active
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: Nothing else keeps changing the target's replicas.
      observedGeneration: 1
      reason: NoOtherWriter
      status: "True"
      type: SoleWriter
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: 'Victims are not chosen: enough replicas are kept for the messages
        in flight, but a busy pod may be among those that go. Set busyProbe to remove
        idle ones.'
      observedGeneration: 1
      reason: VictimsNotChosen
      status: "False"
      type: BusyPodsProtected
    - lastTransitionTime: "2026-12-31T05:10:57Z"
      message: Some pods are not becoming ready. They count as ordered and are not
        ordered again. Check their events for scheduling, quota, image or probe failures.
      observedGeneration: 1
      reason: PodsStuck
      status: "False"
      type: WorkersHealthy
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: Jobs of twice the mean time end within terminationGracePeriodSeconds.
      observedGeneration: 1
      reason: JobsFit
      status: "True"
      type: GracePeriodSufficient
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: The brokers count arrivals and completions.
      observedGeneration: 1
      reason: Counters
      status: "True"
      type: ThroughputKnown
    currentReplicas: 8
    desiredReplicas: 8
    lastScaleTime: "2026-12-31T05:08:57Z"
    message: 'Staying at 8 replicas: 1 would do, but maxDisruption (20% of 10) allows
      2 fewer in 1h, with 2 removed so far.'
    observedGeneration: 1
    pods: 0/8
    readyReplicas: 0
    reason: MaxDisruption
    recentChanges:
    - from: 10
      time: "2026-12-31T05:08:57.337218Z"
      to: 8
    template:
      hash: 39xsaai36barh
      since: "2026-12-31T05:08:56Z"
    trouble: PodsStuck
- apiVersion: weir.dev/v1alpha1
  kind: Idler
  metadata:
    creationTimestamp: "2026-12-31T05:08:56Z"
    finalizers:
    - weir.dev/restore-targets
    generation: 2
    name: staging
    namespace: default
    resourceVersion: "319"
    uid: 8efa27a6-ac0f-4e66-aabb-6c42a1a4ab86
  spec:
    targets:
    - apiVersion: apps/v1
      kind: Deployment
      name: api
    - apiVersion: batch/v1
      field:
        idle: true
        path: /spec/suspend
      kind: CronJob
      name: sync
    wakeOn:
    - name: wake
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: nothing is wrong with a target, a queue or a rule.
      observedGeneration: 2
      reason: Active
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-31T05:08:57Z"
      message: nothing is late.
      observedGeneration: 2
      reason: OnTime
      status: "True"
      type: OnTime
    lastScaleEvent:
      message: wantIdle is true.
      reason: Requested
      time: "2026-12-31T05:08:57Z"
      type: Idling
    message: Nothing needs the group. A message on a wakeOn queue wakes it.
    observedGeneration: 2
    phase: Idle
    phaseSince: "2026-12-31T05:08:57Z"
    reason: Unused
    records:
    - apiVersion: apps/v1
      kind: Deployment
      name: api
      replicas: 3
    - apiVersion: batch/v1
      field:
        idle: true
        path: /spec/suspend
        value: false
      kind: CronJob
      name: sync
    release: default/weir
- apiVersion: weir.dev/v1alpha1
  kind: ReplicaBudget
  metadata:
    creationTimestamp: "2026-12-31T05:08:56Z"
    generation: 1
    name: database
    namespace: default
    resourceVersion: "461"
    uid: eafdf63b-5a6a-420e-8840-f7ca134b4c26
  spec:
    limit: 60
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T05:08:59Z"
      message: The members hold no more than the limit.
      observedGeneration: 1
      reason: WithinLimit
      status: "True"
      type: Ready
    members:
    - cost: 1
      held: 1
      name: batch
      share: 1
      wanted: 1
    - cost: 2
      held: 3
      name: orders
      share: 3
      wanted: 3
    observedGeneration: 1
    used: 7
    wanted: 7
- apiVersion: v1
  data:
    145ebe07ddb1bc0725220d6e94dec488: '{"namespace":"default","autoscaler":"retired","target":{"apiVersion":"apps/v1","kind":"Deployment","name":"retired"},"targetUID":"64f2eada-e1fa-4c76-ae77-52dd119cb897","replicas":3}'
    9372d243f1b25d3a3ad3f079fbd29f03: '{"namespace":"default","autoscaler":"env:mail","target":{"apiVersion":"apps/v1","kind":"Deployment","name":"mail"},"targetUID":"80db6c17-bc85-4d4a-a84c-376f024be610","replicas":2}'
    e657637da0b1bc0725220217bb25bf0a: '{"namespace":"default","autoscaler":"reports","target":{"apiVersion":"apps/v1","kind":"Deployment","name":"reports"},"targetUID":"8278ec8d-fd07-451a-a546-85e4ac7d5e1f","replicas":2}'
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-31T05:08:56Z"
    labels:
      app.kubernetes.io/managed-by: weir-scaler
    name: weir-on-delete
    namespace: default
    resourceVersion: "224"
    uid: 3e1119f5-3dcc-4e40-a583-5c7df7de7724
- apiVersion: v1
  data:
    mail: '{"apiVersion":"weir.dev/v1alpha1","target":"default/deployment/mail","status":{"currentReplicas":8,"readyReplicas":0,"pods":"0/8","trouble":"PodsStuck","desiredReplicas":8,"backlog":1,"reason":"MaxDisruption","message":"Staying
      at 8 replicas: 1 would do, but maxDisruption (2) allows 2 fewer in 1h, with
      2 removed so far.","lastScaleTime":"2026-12-31T05:08:57Z","recentChanges":[{"time":"2026-12-31T05:08:57.330172Z","from":10,"to":8}],"template":{"hash":"2c0snm68x1tpr","since":"2026-12-31T05:08:56Z"},"conditions":[{"type":"Ready","status":"True","lastTransitionTime":"2026-12-31T05:08:57Z","reason":"Active","message":"The
      queues and the target can be read."},{"type":"SoleWriter","status":"True","lastTransitionTime":"2026-12-31T05:08:57Z","reason":"NoOtherWriter","message":"Nothing
      else keeps changing the target''s replicas."},{"type":"BusyPodsProtected","status":"False","lastTransitionTime":"2026-12-31T05:08:57Z","reason":"VictimsNotChosen","message":"Victims
      are not chosen: enough replicas are kept for the messages in flight, but a busy
      pod may be among those that go. Set busyProbe to remove idle ones."},{"type":"WorkersHealthy","status":"False","lastTransitionTime":"2026-12-31T05:10:57Z","reason":"PodsStuck","message":"Some
      pods are not becoming ready. They count as ordered and are not ordered again.
      Check their events for scheduling, quota, image or probe failures."},{"type":"ThroughputKnown","status":"True","lastTransitionTime":"2026-12-31T05:08:57Z","reason":"Counters","message":"The
      brokers count arrivals and completions."}]}}'
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-31T05:08:57Z"
    labels:
      app.kubernetes.io/managed-by: weir-scaler
    name: weir-state
    namespace: default
    resourceVersion: "415"
    uid: c53b8f06-e9dc-4e7b-b695-97d637394c85
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-12-31T05:08:56Z"
    generation: 2
    name: api
    namespace: default
    resourceVersion: "247"
    uid: a702f3ee-ef53-41be-8807-0385c15f75e0
  spec:
    progressDeadlineSeconds: 600
    replicas: 0
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: api
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: api
      spec:
        containers:
        - image: worker
          imagePullPolicy: Always
          name: worker
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status: {}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-12-31T05:08:56Z"
    generation: 9
    name: batch
    namespace: default
    resourceVersion: "450"
    uid: 9523ff2b-c96b-4ca3-8d57-0192c348edde
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: batch
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: batch
      spec:
        containers:
        - image: worker
          imagePullPolicy: Always
          name: worker
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 1
    readyReplicas: 1
    replicas: 1
    updatedReplicas: 1
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-12-31T05:08:56Z"
    generation: 2
    name: mail
    namespace: default
    resourceVersion: "237"
    uid: 80db6c17-bc85-4d4a-a84c-376f024be610
  spec:
    progressDeadlineSeconds: 600
    replicas: 8
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: mail
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: mail
      spec:
        containers:
        - image: worker
          imagePullPolicy: Always
          name: worker
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status: {}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-12-31T05:08:53Z"
    generation: 4
    name: orders
    namespace: default
    resourceVersion: "287"
    uid: cbc9e65a-7989-4433-89c2-4530deba33b1
  spec:
    progressDeadlineSeconds: 600
    replicas: 3
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: orders
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: orders
      spec:
        containers:
        - image: worker
          imagePullPolicy: Always
          name: worker
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 3
    readyReplicas: 3
    replicas: 3
    updatedReplicas: 3
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-12-31T05:08:56Z"
    generation: 2
    name: reports
    namespace: default
    resourceVersion: "238"
    uid: 8278ec8d-fd07-451a-a546-85e4ac7d5e1f
  spec:
    progressDeadlineSeconds: 600
    replicas: 8
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: reports
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: reports
      spec:
        containers:
        - image: worker
          imagePullPolicy: Always
          name: worker
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status: {}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-12-31T05:08:56Z"
    generation: 1
    name: retired
    namespace: default
    resourceVersion: "214"
    uid: 64f2eada-e1fa-4c76-ae77-52dd119cb897
  spec:
    progressDeadlineSeconds: 600
    replicas: 0
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: retired
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: retired
      spec:
        containers:
        - image: worker
          imagePullPolicy: Always
          name: worker
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status: {}
- apiVersion: batch/v1
  kind: CronJob
  metadata:
    creationTimestamp: "2026-12-31T05:08:56Z"
    generation: 2
    name: sync
    namespace: default
    resourceVersion: "245"
    uid: 1e0fd770-acb3-4217-aa3b-3fc9fd365c9b
  spec:
    concurrencyPolicy: Allow
    failedJobsHistoryLimit: 1
    jobTemplate:
      metadata: {}
      spec:
        template:
          metadata: {}
          spec:
            containers:
            - image: sync
              imagePullPolicy: Always
              name: sync
              resources: {}
              terminationMessagePath: /dev/termination-log
              terminationMessagePolicy: File
            dnsPolicy: ClusterFirst
            restartPolicy: Never
            schedulerName: default-scheduler
            securityContext: {}
            terminationGracePeriodSeconds: 30
    schedule: 0 * * * *
    successfulJobsHistoryLimit: 3
    suspend: true
  status: {}
kind: List
metadata:
  resourceVersion: ""
