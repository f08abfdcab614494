# One node and its PostgreSQL: POSTGRES_PASSWORD=... docker compose up
services:
  kickoff:
    build: .
    command: [serve, --host, 0.0.0.0, --definitions, /definitions]
    environment:
      KICKOFF_DB: postgresql://kickoff@db/kickoff
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./definitions:/definitions:ro", "kickoff:/data"]
    init: true  # reaps what commands leave behind
    stop_grace_period: 60s  # the drain takes up to 30 s
    restart: unless-stopped
    depends_on:
      db: {condition: service_healthy}

  db:
    image: postgres:17
    environment:
      POSTGRES_USER: kickoff
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: ["db:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, kickoff]
      interval: 2s
      retries: 30

volumes:
  kickoff:
  db:
