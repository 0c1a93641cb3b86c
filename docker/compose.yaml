# Postgres, MLflow, Prefect, the scheduled worker and the API. See docs/operations.md.
name: recs

x-service: &service
  image: recs-pipeline
  pull_policy: never
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-private: &private
  DO_NOT_TRACK: "1"
  MLFLOW_DISABLE_TELEMETRY: "true"
  MLFLOW_MODEL_CATALOG_URI: ""
  PREFECT_SERVER_ANALYTICS_ENABLED: "false"

# Both Postgres drivers read PGPASSWORD, so no URL or command line holds the password.
x-password: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in docker/.env}

x-project: &project
  type: bind
  source: ${RECS_PROJECT:?Set RECS_PROJECT in docker/.env to the folder of the log and recs.toml}
  target: /config
  read_only: true

x-checks: &checks
  interval: 15s
  timeout: 10s
  retries: 4
  start_period: 3m

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: recs
      POSTGRES_PASSWORD: *password
    ports: ["127.0.0.1:5432:5432"]
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *checks
      # Over TCP, which the server that runs databases.sql does not offer.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, recs]

  mlflow:
    <<: *service
    build: {context: .., dockerfile: docker/Dockerfile}
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=1
      - --backend-store-uri=postgresql+psycopg://recs@postgres:5432/mlflow
      - --artifacts-destination=/state/artifacts
      - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*
    environment:
      <<: *private
      PGPASSWORD: *password
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["mlflow:/state"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, &get "import sys, urllib.request as r; r.urlopen(sys.argv[1])", "http://127.0.0.1:5000/health"]

  prefect:
    <<: *service
    command: [prefect, server, start, --host=0.0.0.0, --port=4200]
    environment:
      <<: *private
      PGPASSWORD: *password
      PREFECT_HOME: /state/prefect
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://recs@postgres:5432/prefect
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200,http://localhost:4200
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /state/ui
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/state"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, *get, "http://127.0.0.1:4200/api/ready"]

  worker:
    <<: *service
    command: [recs, schedule]
    environment:
      PGPASSWORD: *password
      MLFLOW_TRACKING_URI: http://mlflow:5000
      PREFECT_API_URL: http://prefect:4200/api
      # Where a browser finds the two, for the links between them.
      PREFECT_UI_URL: http://127.0.0.1:4200
      RECS_MLFLOW_UI_URL: http://127.0.0.1:5000
      RECS_STUDIES: postgresql://recs@postgres:5432/optuna
      RECS_CRON: ${RECS_CRON:-0 3 * * *}
      RECS_TUNE_CRON: ${RECS_TUNE_CRON-0 4 * * sun}
      RECS_TIMEZONE: ${RECS_TIMEZONE:-UTC}
    hostname: worker  # so that a new container knows a run of the old one for dead
    stop_grace_period: 45s
    volumes: ["worker:/state", *project]
    depends_on:
      mlflow: {condition: service_healthy}
      prefect: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD-SHELL, "find /state/home/locks -name 'schedule-*.alive' -mmin -2 | grep -q ."]

  # Until the worker's first run has made a champion, this exits with a message and is restarted.
  api:
    <<: *service
    command: [recs, serve, --host=0.0.0.0, --port=8000]
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
      RECS_TOKEN: ${RECS_TOKEN:?Set RECS_TOKEN in docker/.env}
    ports: ["127.0.0.1:8000:8000"]
    stop_grace_period: 35s
    volumes: ["api:/state", *project]
    depends_on:
      mlflow: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, *get, "http://127.0.0.1:8000/health"]

volumes:
  postgres:
  mlflow:
  prefect:
  worker:
  api:
