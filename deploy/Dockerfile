FROM python:3.11.17-slim-bookworm

# The mount is writable because setuptools builds in place. What it writes there is discarded.
RUN --mount=type=bind,target=/source,rw \
    pip install --no-cache-dir -c /source/constraints.txt "/source[apprise]"

RUN useradd --uid 10001 --create-home valet
USER 10001
EXPOSE 8000
ENTRYPOINT ["emailvalet"]
