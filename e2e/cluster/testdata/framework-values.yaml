evictionGuard: {enabled: true}
scaler: {jobs: true}
brokers:
  nats: {url: "nats://{{ .NATS }}"}
  rabbit:
    url: amqp://worker:worker@{{ .AMQP }}/
    managementUrl: http://{{ .Management }}
  celery:
    url: amqp://worker:worker@{{ .AMQP }}/?framework=celery
    managementUrl: http://{{ .Management }}
  sqs: {url: "sqs://us-east-1", cloudwatch: false}
  redis: {url: "redis://{{ .Redis }}/0"}
  redis-celery: {url: "redis://{{ .Redis }}/0?framework=celery"}
  redis-sidekiq: {url: "redis://{{ .Redis }}/0?framework=sidekiq"}
  redis-sidekiq-finish: {url: "redis://{{ .Redis }}/1?framework=sidekiq"}
  redis-rq: {url: "redis://{{ .Redis }}/0?framework=rq"}
  redis-bullmq: {url: "redis://{{ .Redis }}/0?framework=bullmq"}
exporter:
  env:
    {{- range $name, $value := .AWSEnv }}
    - {name: {{ $name }}, value: {{ printf "%q" $value }}}
    {{- end }}
