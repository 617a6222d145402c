brokers:
  kafka: {url: "{{ .Kafka }}"}
  postgres:
    url: "{{ .Postgres }}"
    query: {{ printf "%q" .Query }}
