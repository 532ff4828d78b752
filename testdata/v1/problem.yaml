version: 1
nodes:
  - name: gate
    site: leeds
    labels: {zone: a, arch: arm, camera: true, kernel: 6.10}
    capacity: {cpu: 8, memory: 8Gi, operators: 10}
    price: {cpu: 30m}
    fixed_cost: 2
  - {name: 2, site: york, labels: {zone: b, arch: arm, camera: "true"}, capacity: {cpu: 4}}
  - {name: core, site: hull, labels: {zone: c, arch: arm}, capacity: {cpu: 64}}
network:
  sites: [exchange]
  within_site: {cost: 0, latency: 200us}
  default: {cost: 0.09, latency: 0.08s}
  links:
    - {between: [leeds, york], cost: 0.02, latency: 18, bandwidth: 1k}
    - {from: york, to: hull, cost: 0.05}
queries:
  - name: plates
    tenant: roads
    value: 120
    max_latency: 50ms
    operators:
      - {name: frames, demand: {cpu: 500m}, pin: gate}
      - name: detect
        parallelism: 2
        require: {camera: true, zone: [a, b]}
        nodes: [gate, 2]
        demand: {cpu: {gate: 4, "*": 2}}
        cost: {gate: 3, "*": 1}
        latency: 2ms
        share: detector
        move_cost: 5
      - {name: log, value: 10, utility: 1}
    streams:
      - {from: frames, to: detect, rate: 20, partitioning: shuffle}
    rules:
      - {apart: [detect], by: zone}
      - {spread: [detect], by: arch, max_skew: 1}
      - {together: [frames, log], by: arch, penalty: 4}
      - {over: [frames, log], utility: 'frames.labels.arch == log.labels.arch ? 5 : 0'}
      - {over: [frames, log], must: 'hops(frames, log) <= 3'}
      - {over: [frames, log], table: [{at: [gate, 2], utility: 7}, {at: [gate, null], cost: 1}], otherwise: 1}
rules:
  - {apart: [plates/frames, plates/log]}
