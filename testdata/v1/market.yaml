# Three tenants and one GPU: berth market examples/market.yaml
nodes:
  - {name: gpu, capacity: {operators: 1}, fixed_cost: 2}
queries:
  - {name: alerts, value: 9, operators: [{name: detect, share: people}]}
  - {name: counts, value: 4, operators: [{name: detect, share: people}]}
  - {name: plates, value: 10, operators: [{name: read}]}
