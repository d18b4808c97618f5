cluster: shop
nodeGroups:
  - id: web
    max_size: 20
