# A server for machines where the embedded one does not run. Choose a password, then:
#   export PATHRANK_PASSWORD=...
#   docker compose up -d
#   export PATHRANK_DATABASE=postgresql://pathrank:$PATHRANK_PASSWORD@localhost:5432/pathrank
services:
  database:
    # pgRouting's own image is for amd64 alone. PostgreSQL's, and the packages that it installs from, are for ARM too.
    build:
      dockerfile_inline: |
        FROM postgres:18-trixie
        RUN apt-get update \
         && apt-get install --yes --no-install-recommends \
              postgresql-18-postgis-3 postgresql-18-postgis-3-scripts \
              postgresql-18-pgrouting postgresql-18-pgrouting-scripts \
         && rm -rf /var/lib/apt/lists/*
    environment:
      POSTGRES_USER: pathrank
      POSTGRES_DB: pathrank
      POSTGRES_PASSWORD: ${PATHRANK_PASSWORD:?set PATHRANK_PASSWORD to a password of your choice}
    command: postgres -c shared_buffers=512MB -c max_wal_size=4GB -c random_page_cost=1.1 -c jit=off -c search_path=public,pathrank
    shm_size: 1gb
    ports:
      - "127.0.0.1:${PATHRANK_PORT:-5432}:5432"
    volumes:
      - data:/var/lib/postgresql
    healthcheck:
      test: pg_isready --username pathrank --host 127.0.0.1
      interval: 5s
      retries: 20
    restart: unless-stopped

volumes:
  data:
