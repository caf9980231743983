- targets: [a:1]
  labels: &same {env: prod, shard: 7}
- targets:
    - b:2
  labels: *same
