# The image of a stream whose `workspace` names neither an image nor a Dockerfile. It is built on first use.
# TOOLKIT_WORKSPACE_BASE_IMAGE chooses another Debian-like base.
ARG BASE_IMAGE=debian:12.12-slim
FROM ${BASE_IMAGE}
RUN command -v git >/dev/null && command -v python3 >/dev/null || { \
        apt-get update \
        && apt-get install --yes --no-install-recommends ca-certificates curl git make python3 python3-venv \
        && rm -rf /var/lib/apt/lists/*; \
    }
