# See docs/server.md. POSTGRES_PASSWORD must be set, in the environment or in a file called .env.
x-mednas: &mednas
  build: .
  init: true
  restart: unless-stopped
  # Any MEDNAS_ setting in it reaches every service.
  env_file:
    - path: .env
      required: false
  environment: &environment
    # Not under /data, where the host's import folder is often mounted.
    MEDNAS_HOME: /var/lib/mednas
    # The importer downloads pretrained weights, and the workers read them.
    HF_HOME: /var/cache/mednas
    MEDNAS_WEIGHTS: /opt/weights
    MEDNAS_IMPORT_FOLDERS: ${MEDNAS_IMPORT_FOLDERS:-}
    DATABASE_URL: postgres://mednas:${POSTGRES_PASSWORD:?choose a password of letters and digits}@postgres/mednas
    REDIS_URL: redis://redis:6379/0
    MEDNAS_URL: ${MEDNAS_URL:-http://127.0.0.1:8000}
  volumes:
    - home:/var/lib/mednas
    - hub:/var/cache/mednas
    - ${MEDNAS_WEIGHTS:-empty}:/opt/weights:ro
    # At the host's own path, which is the one that people type.
    - ${IMPORT_ROOT:-${MEDNAS_IMPORT_FOLDERS:-empty}}:${IMPORT_ROOT:-${MEDNAS_IMPORT_FOLDERS:-/opt/empty}}:ro
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &logging
    driver: local
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

x-worker: &worker
  <<: *mednas
  healthcheck:
    test: [CMD, mednas, status, --check]
    interval: 60s
    start_period: 60s

services:
  web:
    <<: *mednas
    command: serve --host 0.0.0.0 --no-workers
    ports:
      - ${MEDNAS_LISTEN:-127.0.0.1:8000}:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 15s
      start_period: 60s

  importer:
    <<: *worker
    command: worker --queue imports

  worker:
    <<: *worker
    command: worker --queue training --device cpu
    scale: ${CPU_WORKERS:-1}

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    command: worker --queue training --every-gpu
    # With GPU_RUNTIME=runc it comes up on a host with no GPU, and trains on the CPU.
    runtime: ${GPU_RUNTIME:-nvidia}
    environment:
      <<: *environment
      NVIDIA_VISIBLE_DEVICES: all
      NVIDIA_DRIVER_CAPABILITIES: compute,utility

  redis:
    image: redis:7-alpine
    command: redis-server --save ""
    restart: unless-stopped
    logging: *logging
    healthcheck:
      test: redis-cli ping
      interval: 5s

  postgres:
    image: postgres:17-alpine
    # A failed statement's text may hold patients' data.
    command: postgres -c log_min_error_statement=panic -c log_error_verbosity=terse
    restart: unless-stopped
    logging: *logging
    environment:
      POSTGRES_USER: mednas
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password of letters and digits}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username mednas
      interval: 5s
      # Its first start makes the database, and one after a crash replays its log.
      start_period: 120s

volumes:
  home:
  hub:
  database:
  # Mounted in place of a folder that is not set.
  empty:
