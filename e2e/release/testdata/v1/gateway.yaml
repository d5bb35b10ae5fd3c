languages: {python: python}
tools:
  run_code: {risk: high}
limits: {approval_ttl: 36500d, call_retention: 36500d}
