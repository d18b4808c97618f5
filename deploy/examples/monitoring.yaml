monitoring:
  podMonitor: true
  labels: {release: prometheus}

networkPolicy:
  scrapers:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
