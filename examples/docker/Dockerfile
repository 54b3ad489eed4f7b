# needled as an unprivileged user. This file has not been built: the project's CI has no container engine.
# The .deb that it installs, which holds DuckDB, is tested. From the repository's root:
#
#   docker build -f examples/docker/Dockerfile -t needle .
#   docker run --init --read-only -p 7780:7780 -v /srv/lake:/srv/lake:ro -v /srv/index:/index:ro \
#       -v /srv/tls:/tls:ro -e NEEDLED_TOKEN needle --index /index --tls-cert /tls/cert.pem --tls-key /tls/key.pem
#
# Mount a local lake at the path where it was indexed. A remote index also needs a writable /var/cache/needle.
FROM debian:12-slim AS build
COPY cmake/install-packages.sh cmake/debian-packages.txt /tmp/
RUN echo file >/tmp/cpack.txt && /tmp/install-packages.sh /tmp/debian-packages.txt /tmp/cpack.txt
COPY . /src
RUN cmake -S /src -B /build -G Ninja && cmake --build /build && cd /build && cpack

FROM debian:12-slim
COPY --from=build /build/needle_*.deb /tmp/
RUN groupadd --gid 10001 needle \
    && useradd --uid 10001 --gid needle --no-create-home --shell /usr/sbin/nologin needle \
    && install -d -o needle -g needle /var/cache/needle \
    && apt-get update \
    && apt-get install -y --no-install-recommends /tmp/needle_*.deb \
    && rm -rf /var/lib/apt/lists/* /tmp/needle_*.deb
USER 10001:10001
# This is not loopback, so needled starts only with TLS and a token, or with --insecure.
ENV NEEDLE_BIND=0.0.0.0:7780 XDG_CACHE_HOME=/var/cache/needle
EXPOSE 7780
ENTRYPOINT ["needled"]
