# sqlward in front of a PostgreSQL of its own. Set the three variables, then: docker compose -f deploy/compose.yaml up
services:
  sqlward:
    build: ..
    ports: ["127.0.0.1:8000:8000"]
    environment:
      READER_PASSWORD: ${READER_PASSWORD:?}
      ANALYST_TOKEN: ${ANALYST_TOKEN:?}
    volumes:
      - ./sqlward.yaml:/etc/sqlward/sqlward.yaml:ro
      - state:/var/lib/sqlward
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    depends_on:
      db: {condition: service_healthy}

  db:
    image: postgres:17
    environment:
      POSTGRES_DB: shop
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
      READER_PASSWORD: ${READER_PASSWORD:?}
    volumes:
      - ./reader.sql:/docker-entrypoint-initdb.d/reader.sql:ro
      - data:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 2s
      retries: 30

volumes:
  state:
  data:
