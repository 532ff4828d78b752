# The files of this folder merge into one problem: berth place examples/tenants
# Two shops reach the cloud through a city hub. Rates are Mbit/s.
nodes:
  - {name: shop-north, labels: {tier: edge}, capacity: {cpu: 4}}
  - {name: shop-south, labels: {tier: edge}, capacity: {cpu: 2}}
  - {name: hub, labels: {tier: city}, capacity: {cpu: 8}, price: {cpu: 2}}
  - {name: cloud, labels: {tier: cloud}, capacity: {cpu: 64}, price: {cpu: 1}}
network:
  links:
    - {between: [shop-north, hub], cost: 0.3, latency: 4ms, bandwidth: 50}
    - {between: [shop-south, hub], cost: 0.3, latency: 6ms, bandwidth: 50}
    - {between: [hub, cloud], cost: 0.5, latency: 30ms}
