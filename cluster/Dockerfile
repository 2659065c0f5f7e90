# From the repository's root: docker build -f cluster/Dockerfile -t shelfcast .
FROM python:3.12-slim

# Kernels are compiled for this CPU or any later one, so no container compiles them again. On Arm: neoverse-n1.
ARG CPU=haswell
ENV NUMBA_CPU_NAME=$CPU NUMBA_CPU_FEATURES="" NUMBA_CACHE_DIR=/opt/kernels

COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir "/source[s3]" && useradd --create-home --uid 1000 shelfcast
# Any user can load them, also where the container's files are read-only.
RUN shelfcast compile

USER 1000
WORKDIR /data
