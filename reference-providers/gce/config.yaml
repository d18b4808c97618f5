# Managed instance groups, in the simulator that `scalewright sim gce` starts.
cluster: demo

credentials:
  token: {file: sim-token.txt}

provider:
  apiUrl: http://127.0.0.1:8092/compute/v1/
  project: demo
  zones: [us-central1-a]
  # Serves this cluster's groups whose names start this way.
  discover:
    - {namePrefix: demo-, minSize: 0, maxSize: 30}

# An entry serves a group by name, and overrides the bounds that discovery gave it. Its labels
# and taints only describe: the instance template's boot script must set the same ones.
nodeGroups:
  - id: demo-gpu
    maxSize: 4
    taints:
      - {key: nvidia.com/gpu, value: present, effect: NoSchedule}

# The simulator is quick. Leave these out for a real cloud.
listInterval: 5s
listLag: 3s
