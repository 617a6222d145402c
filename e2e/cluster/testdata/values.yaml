replicas: 2
exporter:
  env:
    {{- range $name, $value := .AWSEnv }}
    - {name: {{ $name }}, value: {{ printf "%q" $value }}}
    {{- end }}
brokers:
  main: {url: "nats://{{ .NATS }}"}
queues:
  video:
    url: nats://{{ .NATS }}?stream=video&consumer=workers
    target: deployment/video
    busyProbe: {path: /busy, port: 8080}
    <<: &brisk {maxReplicas: 3, targetMessagesPerWorker: 2, scaleDownDelay: 3s, idleAfter: 3s, warmUp: 0s}
  orders:
    url: amqp://{{ .AMQP }}/?queue=orders
    managementUrl: http://{{ .Management }}
    username: weir
    password: {{ printf "%q" .Password }}
    target: deployment/orders
    <<: *brisk
  mail:
    url: https://sqs.us-east-1.amazonaws.com/123456789012/mail
    cloudwatch: false
    pollInterval: 1s
    target: deployment/mail
    <<: *brisk
  rotated:
    url: amqp://{{ .AMQP }}/?queue=rotated
    managementUrl: http://{{ .Management }}
    username: rotated
    passwordFile: {secretKeyRef: {name: rotated, key: password}}
