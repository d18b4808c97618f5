# The fake cloud's groups, as autoscaler-cloudscale wants them. It fills in the variable itself.
listen: ${BENCH_LISTEN}
nodeGroups:
  - &group {name: spare, minSize: 0, maxSize: 20000, flavor: small, image: none, zone: zone-a, volumeSizeGB: 40}
  - {<<: *group, name: group-0}
  - {<<: *group, name: group-1}
  - {<<: *group, name: group-2}
  - {<<: *group, name: group-3}
  - {<<: *group, name: group-4}
  - {<<: *group, name: group-5}
  - {<<: *group, name: group-6}
  - {<<: *group, name: group-7}
  - {<<: *group, name: group-8}
  - {<<: *group, name: group-9}
