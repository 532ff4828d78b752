# A job whose load follows its rates, and the machines that can be rented for it in three zones.
# Costs are dollars a month; rates are thousands of records a second.
nodes:
  - {name: large-a, count: 4, site: zone-a, capacity: {cpu: 8, memory: 32Gi}, fixed_cost: 280}
  - {name: large-b, count: 4, site: zone-b, capacity: {cpu: 8, memory: 32Gi}, fixed_cost: 280}
  - {name: small-c, count: 4, site: zone-c, capacity: {cpu: 4, memory: 16Gi}, fixed_cost: 150}

network:
  default: {cost: 0.5}

survive: [{by: site}] # keep running when any one zone is lost

queries:
  - name: orders
    operators:
      - {name: read, parallelism: 2, load_per_rate: {cpu: 0.005}, demand: {memory: 1Gi}}
      - {name: parse, parallelism: 4, load_per_rate: {cpu: 0.01}, demand: {memory: 1Gi}}
      # A replica is one thread, so berth chooses how many there are.
      - {name: score, max_parallelism: 32, load_per_rate: {cpu: 0.02}, max_load: {cpu: 1}, demand: {memory: 2Gi}}
      # One key is hot.
      - {name: rank, parallelism: 3, weights: [4, 1, 1], load: {cpu: 1.5}, demand: {memory: 4Gi}}
    streams:
      - {from: read, to: parse, rate: 400}
      - {from: parse, to: score, selectivity: 0.5}
      - {from: score, to: rank, selectivity: 0.1}
