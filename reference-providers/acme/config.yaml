cluster: demo

credentials:
  token: {file: sim-token.txt}

provider:
  apiUrl: http://127.0.0.1:8091

nodeGroups:
  - id: web
    instanceType: s-1vcpu-2gb
    zone: nyc3
    maxSize: 3
    provider: {image: debian-13-x64}
  - id: fallback
    instanceType: c-2
    zone: nyc3
    maxSize: 3
    provider: {image: debian-13-x64}

# The simulator is quick. Leave these two out for a real cloud.
listInterval: 5s
listLag: 5s
