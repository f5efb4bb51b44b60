# A team's Graphmind: see docs/team.md.
services:
  graphmind:
    build: .
    command: [serve, --host, 0.0.0.0, --no-open]
    environment:
      GRAPHMIND_TOKEN: ${GRAPHMIND_TOKEN:?set it to a long random secret}
      GRAPHMIND_BASE_URL: ${GRAPHMIND_BASE_URL:-http://127.0.0.1:4747}
      GRAPHMIND_DB: postgresql://graphmind@postgres/graphmind
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a long random secret}
    # Other machines should come through a reverse proxy that adds TLS.
    ports: ["127.0.0.1:4747:4747"]
    volumes: [graph:/data]
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:4747/health')"]
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: graphmind
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a long random secret}
    volumes: [runs:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, graphmind]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  graph:
  runs:
