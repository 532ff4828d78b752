nodes:
  - {name: shop, capacity: {cpu: 2}}
  - {name: cloud, capacity: {cpu: 64}, price: {cpu: 1}}
network:
  default: {cost: 0.5, latency: 30ms}
queries:
  - name: footfall
    max_latency: 50ms
    operators:
      - {name: camera, pin: shop}
      - {name: detect, demand: {cpu: 2}, latency: 10ms}
      - {name: count, demand: {cpu: 500m}}
    streams:
      - {from: camera, to: detect, rate: 40}
      - {from: detect, to: count, rate: 2}
