telemetry:
  enabled: false

# The sign-up dialog on the first visit.
nux:
  enabled: false

# File locks guard the tables. A limit here would only let runs killed outright clog the queue.
concurrency:
  runs:
    max_concurrent_runs: -1
