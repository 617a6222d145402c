scaler: {jobs: true}
exporter:
  env:
    {{- range $name, $value := .AWSEnv }}
    - {name: {{ $name }}, value: {{ printf "%q" $value }}}
    {{- end }}
brokers:
  nats: {url: "nats://{{ .NATS }}"}
  redis: {url: "redis://{{ .Redis }}/0"}
  sqs: {url: "sqs://us-east-1", cloudwatch: false}
  rabbit:
    url: amqp://worker:worker@{{ .AMQP }}/
    managementUrl: http://{{ .Management }}
