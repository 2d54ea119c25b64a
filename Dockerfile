# The toolkit as a service. compose.yaml runs it, and docs/deployment.md explains it.
# BASE_IMAGE may be any Debian-like image with Python 3.11 or later, and its venv module.
ARG BASE_IMAGE=python:3.13.7-slim-bookworm

FROM ${BASE_IMAGE} AS dependencies
# The brackets make wheels/ optional. With it, the build needs no package index.
COPY requirements.txt wheel[s] /tmp/wheels/
RUN cd /tmp/wheels \
    && if ls ./*.whl >/dev/null 2>&1; then export PIP_NO_INDEX=1 PIP_FIND_LINKS=.; fi \
    && python3 -m venv /opt/toolkit/venv \
    && /opt/toolkit/venv/bin/pip install --quiet --no-cache-dir --disable-pip-version-check \
        --no-deps --require-hashes --only-binary :all: -r requirements.txt

FROM ${BASE_IMAGE}
RUN command -v git >/dev/null || { \
        apt-get update \
        && apt-get install --yes --no-install-recommends git git-lfs \
        && rm -rf /var/lib/apt/lists/*; \
    }
COPY --from=dependencies /opt/toolkit/venv /opt/toolkit/venv
# The source is used in place: building a wheel would fetch a build backend that the lock does not cover.
COPY images /opt/toolkit/source/images
COPY toolkit /opt/toolkit/source/toolkit
RUN cd /opt/toolkit \
    && echo "$PWD/source" >"$(echo venv/lib/python3*/site-packages)/toolkit.pth" \
    && venv/bin/python -m compileall -q source \
    && chmod -R a+rX source \
    && printf '#!/bin/sh\nexec /opt/toolkit/venv/bin/python -I -m toolkit.server.service "$@"\n' >/usr/local/bin/toolkit \
    && printf '#!/bin/sh\nexec toolkit stream "$@"\n' >/usr/local/bin/codeless \
    && chmod 755 /usr/local/bin/toolkit /usr/local/bin/codeless \
    && install -d -m 1777 /run/toolkit /var/lib/toolkit /project

USER 1000:1000
WORKDIR /project
EXPOSE 8765
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s CMD ["python3", "-I", "-S", "-c", \
    "import socket; s = socket.create_connection(('127.0.0.1', 8765)); s.sendall(b'GET /healthz HTTP/1.0\\r\\n\\r\\n'); assert b' 200 ' in s.recv(99)"]
ENTRYPOINT ["toolkit"]
CMD ["serve", "--http", "0.0.0.0:8765"]
