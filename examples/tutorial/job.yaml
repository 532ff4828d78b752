# Reads orders from Kafka, scores each for fraud, and writes the alerts.
queries:
  - name: orders
    operators:
      - {name: topic, parallelism: 3, require: {role: broker}}
      - {name: parse, parallelism: 3, max_parallelism: 24, demand: {memory: 1Gi}, load_per_rate: {cpu: 0.1}, max_load: {cpu: 1}}
      - {name: score, parallelism: 6, max_parallelism: 48, demand: {memory: 2Gi}, load_per_rate: {cpu: 0.5}, max_load: {cpu: 1}}
      - {name: alert, demand: {memory: 1Gi}, load: {cpu: 0.2}}
    streams:
      - {from: topic, to: parse, rate: 24, partitioning: nearest}
      - {from: parse, to: score, selectivity: 0.4}
      - {from: score, to: alert, selectivity: 0.01}
    rules:
      - {apart: [topic], by: site}
