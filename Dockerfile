FROM python:3.14-slim AS build
ARG EXTRAS=mysql,duckdb,trino,ssh,redis,charts
WORKDIR /build
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN python -m venv /opt/sqlward && /opt/sqlward/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM python:3.14-slim
# Charts need fonts, for Chinese and Japanese labels too.
RUN apt-get update \
    && apt-get install -y --no-install-recommends fonts-dejavu-core fonts-wqy-microhei \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home sqlward \
    && install -d -o sqlward /var/lib/sqlward
COPY --from=build /opt/sqlward /opt/sqlward
ENV PATH=/opt/sqlward/bin:$PATH XDG_STATE_HOME=/var/lib/sqlward
USER 10001
VOLUME /var/lib/sqlward
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["sqlward"]
CMD ["serve", "--config", "/etc/sqlward/sqlward.yaml", "--http", "0.0.0.0:8000"]
