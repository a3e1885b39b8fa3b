# See docs/server.md. POSTGRES_PASSWORD must be set, in the environment or in a file called .env.
x-mednas: &mednas
  build: .
  init: true
  restart: unless-stopped
  environment:
    DATABASE_URL: postgres://mednas:${POSTGRES_PASSWORD:?choose a password of letters and digits}@postgres/mednas
    REDIS_URL: redis://redis:6379/0
    MEDNAS_URL: ${MEDNAS_URL:-http://127.0.0.1:8000}
  volumes:
    - home:/data
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  web:
    <<: *mednas
    command: serve --host 0.0.0.0 --no-workers
    ports:
      - ${MEDNAS_LISTEN:-127.0.0.1:8000}:8000

  worker:
    <<: *mednas
    command: worker --queue training

  importer:
    <<: *mednas
    command: worker --queue imports

  redis:
    image: redis:7-alpine
    command: redis-server --save ""
    restart: unless-stopped
    healthcheck:
      test: redis-cli ping
      interval: 5s

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: mednas
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password of letters and digits}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username mednas
      interval: 5s

volumes:
  home:
  database:
