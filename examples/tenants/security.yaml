queries:
  - name: intruders
    tenant: security
    value: 90
    max_latency: 40ms
    operators:
      - {name: camera, pin: shop-north}
      - {name: decode, demand: {cpu: 2}, latency: 5ms, share: decode-north}
      - {name: detect, demand: {cpu: 2}, latency: 15ms}
      - {name: alarm, pin: hub}
    streams:
      - {from: camera, to: decode, rate: 40}
      - {from: decode, to: detect, rate: 25}
      - {from: detect, to: alarm, rate: 1}
