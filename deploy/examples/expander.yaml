expander:
  enabled: true
  image: registry.example.com/expander-provider:1.0.0
  config:
    prices:
      groups: {web: 0.036, batch: 0.02}
