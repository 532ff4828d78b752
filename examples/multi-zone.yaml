# A card-payments pipeline and a dashboard on six machines in three zones.
# Costs are dollars a day; rates are GB a day.
nodes:
  - {name: a-1, site: zone-a, capacity: {cpu: 8, memory: 32Gi}, fixed_cost: 9}
  - {name: a-2, site: zone-a, capacity: {cpu: 4, memory: 16Gi}, fixed_cost: 4.5}
  - {name: b-1, site: zone-b, capacity: {cpu: 8, memory: 32Gi}, fixed_cost: 9}
  - {name: b-gpu, site: zone-b, labels: {gpu: true}, capacity: {cpu: 8, memory: 32Gi}, fixed_cost: 18}
  - {name: c-1, site: zone-c, capacity: {cpu: 8, memory: 32Gi}, fixed_cost: 9}
  - {name: c-gpu, site: zone-c, labels: {gpu: true}, capacity: {cpu: 8, memory: 32Gi}, fixed_cost: 18}

network:
  within_site: {cost: 0, latency: 0.2ms}
  default: {cost: 0.02, latency: 1.5ms}

queries:
  - name: fraud
    max_latency: 20ms
    operators:
      - {name: read, demand: {cpu: 1, memory: 2Gi}, require: {site: zone-a}} # beside the broker
      - {name: parse, demand: {cpu: 3, memory: 4Gi}, latency: 1ms, share: parse-payments}
      - {name: enrich, parallelism: 2, demand: {cpu: 2, memory: 12Gi}, latency: 4ms, move_cost: 3}
      - {name: score, demand: {cpu: 4, memory: 8Gi}, latency: 10ms, require: {gpu: true}}
      - {name: alert, demand: {cpu: 500m, memory: 1Gi}, require: {site: zone-c}}
    streams:
      - {from: read, to: parse, rate: 2400}
      - {from: parse, to: enrich, rate: 600}
      - {from: enrich, to: score, rate: 900}
      - {from: score, to: alert, rate: 20}
    rules:
      - {apart: [enrich]} # one machine's loss leaves a replica

  - name: dashboard
    value: 40 # may be turned away, at this loss
    operators:
      - {name: read, demand: {cpu: 1, memory: 2Gi}, require: {site: zone-a}}
      - {name: parse, demand: {cpu: 3, memory: 4Gi}, share: parse-payments}
      - {name: count, demand: {cpu: 2500m, memory: 6Gi}, move_cost: 1}
      - {name: store, demand: {cpu: 1, memory: 4Gi}, require: {site: zone-c}} # beside the database
    streams:
      - {from: read, to: parse, rate: 2400}
      - {from: parse, to: count, rate: 600}
      - {from: count, to: store, rate: 30}
