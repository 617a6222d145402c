brokers:
  nats: {url: "nats://{{ .NATS }}"}
  rabbit:
    url: amqp://worker:worker@{{ .AMQP }}/
    managementUrl: http://{{ .Management }}
