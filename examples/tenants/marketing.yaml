queries:
  - name: footfall
    tenant: marketing
    value: 50
    operators:
      - {name: north, pin: shop-north}
      - {name: south, pin: shop-south}
      - {name: decode-north, demand: {cpu: 2}, share: decode-north}
      - {name: decode-south, demand: {cpu: 2}}
      - {name: count, demand: {cpu: 2}}
      - {name: archive, demand: {cpu: 1}, require: {tier: cloud}, value: 3} # may be dropped
    streams:
      - {from: north, to: decode-north, rate: 40}
      - {from: south, to: decode-south, rate: 40}
      - {from: decode-north, to: count, rate: 10}
      - {from: decode-south, to: count, rate: 10}
      - {from: count, to: archive, rate: 2}
