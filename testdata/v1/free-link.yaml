version: 1
nodes:
  - {name: a, capacity: {cpu: 2}}
  - {name: b, capacity: {cpu: 4}}
  - {name: c, capacity: {cpu: 3}}
network:
  links:
    - {between: [a, b], cost: 2, latency: 5}
    - {between: [b, c], latency: 7}
queries:
  - name: pipeline-0
    max_latency: 9.9
    operators:
      - {name: read, pin: c}
      - {name: step1, demand: {cpu: 0.44}, latency: 0.5}
      - {name: step2, demand: {cpu: 0.34}, latency: 0.5}
      - {name: step3, demand: {cpu: 0.27}, latency: 0.5}
      - {name: step4, demand: {cpu: 0.67}, latency: 0.5}
      - {name: write, pin: b}
    streams:
      - {from: read, to: step1, rate: 22}
      - {from: step1, to: step2, rate: 8.58}
      - {from: step2, to: step3, rate: 13.38}
      - {from: step3, to: step4, rate: 21.14}
      - {from: step4, to: write, rate: 20.51}
  - name: pipeline-1
    max_latency: 11.6
    operators:
      - {name: read, pin: b}
      - {name: step1, demand: {cpu: 0.92}, latency: 0.5}
      - {name: step2, demand: {cpu: 0.59}, latency: 0.5}
      - {name: step3, demand: {cpu: 0.93}, latency: 0.5}
      - {name: step4, demand: {cpu: 0.48}, latency: 0.5}
      - {name: write, pin: c}
    streams:
      - {from: read, to: step1, rate: 17}
      - {from: step1, to: step2, rate: 25.84}
      - {from: step2, to: step3, rate: 33.33}
      - {from: step3, to: step4, rate: 7}
      - {from: step4, to: write, rate: 4.69}
