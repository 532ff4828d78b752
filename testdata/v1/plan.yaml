version: 1
status: optimal
solver: auto
seconds: 0.018313199
cost: -6.665
bound: -6.665
gap: 0
welfare: 136.665
breakdown:
  operators: 4
  traffic: 0.2
  prices: 0.135
  fixed: 2
  utilities: -13
placement:
  plates/detect#0: "2"
  plates/detect#1: gate
  plates/frames: gate
  plates/log: "2"
rejected: []
violations: []
