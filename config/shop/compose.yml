# The example `shop` on three nodes and PostgreSQL. docs/examples.md says how to make the image,
# and the secrets in .env.

x-node: &node
  image: ${SHOP_IMAGE:-trapline-shop}
  user: "65532:65532"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  # A node drains HTTP, and then hands over its carts and billing. Each may take 30 s.
  stop_grace_period: 2m
  # Otherwise Docker asks the host's name server for a node that is down, and may get a stranger.
  dns: 127.0.0.1
  dns_opt: ["timeout:1", "attempts:1"]
  networks:
    default:
      aliases: [shop]
  environment:
    TRAPLINE_NAME: shop@{host}
    TRAPLINE_LISTEN: 0.0.0.0:7373
    TRAPLINE_SEEDS: dns:shop
    TRAPLINE_COOKIE: ${SHOP_COOKIE:?put a long random one in .env}
    TRAPLINE_STORE: postgres://shop@db/shop
    PGPASSWORD: ${SHOP_DB_PASSWORD:?put a long random one in .env}
    TRAPLINE_SHOP_HTTP: 0.0.0.0:8000
  # This also has the nodes stop before the database, which they need for the hand-over.
  depends_on:
    db:
      condition: service_healthy
  healthcheck:
    test: [CMD, /usr/bin/trapline, status, "127.0.0.1:7373"]
    interval: 5s
    timeout: 10s

services:
  a:
    <<: *node
    hostname: a
    ports: ["127.0.0.1:8001:8000"]
  b:
    <<: *node
    hostname: b
    ports: ["127.0.0.1:8002:8000"]
  c:
    <<: *node
    hostname: c
    ports: ["127.0.0.1:8003:8000"]
  db:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: ${SHOP_DB_PASSWORD:?put a long random one in .env}
    volumes: ["data:/var/lib/postgresql"]
    healthcheck:
      # By TCP, since the server that first sets up the database listens only on a Unix socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, shop]
      interval: 2s
      start_period: 1m

volumes:
  data:
