# Machines to rent in three zones, beside a Kafka broker in each. Costs are dollars a month,
# and rates are MB/s: at 2 cents a GB, 1 MB/s between zones costs 52 dollars a month.
nodes:
  - {name: small-a, count: 10, site: a, capacity: {cpu: 4, memory: 16Gi}, fixed_cost: 150}
  - {name: small-b, count: 10, site: b, capacity: {cpu: 4, memory: 16Gi}, fixed_cost: 150}
  - {name: small-c, count: 10, site: c, capacity: {cpu: 4, memory: 16Gi}, fixed_cost: 150}
  - {name: large-a, count: 10, site: a, capacity: {cpu: 8, memory: 32Gi}, fixed_cost: 280}
  - {name: large-b, count: 10, site: b, capacity: {cpu: 8, memory: 32Gi}, fixed_cost: 280}
  - {name: large-c, count: 10, site: c, capacity: {cpu: 8, memory: 32Gi}, fixed_cost: 280}
  - {name: kafka-a, site: a, labels: {role: broker}}
  - {name: kafka-b, site: b, labels: {role: broker}}
  - {name: kafka-c, site: c, labels: {role: broker}}
network:
  default: {cost: 52}
