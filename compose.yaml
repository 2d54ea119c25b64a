# Serves the folder that you run Compose in, or TOOLKIT_PROJECT. docs/deployment.md has the commands and variables.
services:
  toolkit:
    build:
      context: .
      args: [BASE_IMAGE]
    # The entry point starts as root only to become the project's owner, so that the files it writes are yours.
    user: "0:0"
    cap_drop: [ALL]
    cap_add: [SETUID, SETGID, KILL] # KILL lets init pass signals on to that user.
    security_opt: [no-new-privileges]
    init: true
    stop_grace_period: 1m # Named Sessions are checkpointed on the way down.
    ports:
      - 127.0.0.1:${TOOLKIT_PORT:-8765}:8765
    # At its host path, because the engine resolves a stream's volume on the host.
    working_dir: &project ${TOOLKIT_PROJECT:-${PWD:-/set/TOOLKIT_PROJECT/to/your/project}}
    volumes:
      - type: bind
        source: *project
        target: *project
        bind: { create_host_path: false }
      # Whoever holds this socket controls the host. Sessions and streams never get it.
      - type: bind
        source: ${TOOLKIT_DOCKER_SOCKET:-/var/run/docker.sock}
        target: /var/run/docker.sock
        bind: { create_host_path: false }
      - run:/run/toolkit
      - state:/var/lib/toolkit
    environment:
      TOOLKIT_ISOLATION: docker
      TOOLKIT_HOST_HOME: ${HOME:-}
      TOOLKIT_GIT_SETTINGS:
      TOOLKIT_TOKEN:
      TOOLKIT_ALLOWED_HOSTS:
      TOOLKIT_WORKSPACE_BASE_IMAGE:

volumes:
  run: # The orchestrator's socket and the Sessions' channels.
  state: # Settings, the token, trust and checkpoints.
