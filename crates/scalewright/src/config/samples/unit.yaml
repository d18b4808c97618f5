cluster: shop
instanceTypes:
  - name: small
    resources: {cpu: 2, memory: 4GB}
