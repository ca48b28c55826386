# Three nodes in a full mesh. `scripts/cluster up` makes the image and the secrets, and starts them.

x-node: &node
  image: ${TRAPLINE_IMAGE:-trapline}
  user: "65532:65532"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # `on-failure` would leave the nodes down after the host or Docker has restarted.
  restart: unless-stopped
  # Each child has its own shutdown time, and then output is flushed. Docker's default is 10 s.
  stop_grace_period: 10m
  # Otherwise Docker asks the host's name server for a node that is down, and may get a stranger.
  dns: 127.0.0.1
  dns_opt: ["timeout:1", "attempts:1"]
  environment:
    TRAPLINE_CONFIG: /etc/trapline/node.toml
  volumes:
    - ./config/docker/node.toml:/etc/trapline/node.toml:ro
  secrets: [cookie, ca.pem, node.pem, node.key]
  healthcheck:
    test: [CMD, /usr/bin/trapline, status, "127.0.0.1:7373"]
    interval: 5s
    timeout: 10s

services:
  a:
    <<: *node
    command: [start, --name, a@a]
    ports: ["127.0.0.1:17371:7373"]
  b:
    <<: *node
    command: [start, --name, b@b]
    ports: ["127.0.0.1:17372:7373"]
  c:
    <<: *node
    command: [start, --name, c@c]
    ports: ["127.0.0.1:17373:7373"]

secrets:
  cookie:
    file: config/docker/secrets/cookie
  ca.pem:
    file: config/docker/secrets/ca.pem
  node.pem:
    file: config/docker/secrets/node.pem
  node.key:
    file: config/docker/secrets/node.key
