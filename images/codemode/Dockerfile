# The image of a CodeMode Session. The toolkit builds it on first use, from a context that it assembles.
#
# On glibc Linux the base is `scratch`, and runtime/ holds this machine's pinned Deno, its sh and their libraries, so
# no registry is needed. Elsewhere runtime/ is empty and the base supplies both.
ARG BASE_IMAGE=denoland/deno:debian-2.9.5
FROM ${BASE_IMAGE}
COPY runtime/ /
COPY worker/ /worker/
USER 65534:65534
