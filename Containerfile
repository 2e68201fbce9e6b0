# The image for `migrate manifests --job`. Add to it whatever your hooks run.
FROM docker.io/library/python:3.12-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml uv.lock README.md ./
COPY migrator migrator
COPY templates templates
RUN UV_PROJECT_ENVIRONMENT=/opt/migrate uv sync --locked --no-dev --no-editable

FROM docker.io/library/python:3.12-slim
COPY --from=build /opt/migrate /opt/migrate
ENV PATH=/opt/migrate/bin:$PATH HOME=/home/migrate
# With no passwd entry, as any uid may be, migrate reads ~/.ssh itself and needs no OpenSSH.
USER 65532:65532
ENTRYPOINT ["migrate"]
