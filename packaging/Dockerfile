# From the project's root: docker build -f packaging/Dockerfile -t queue .
# To use a package that is already built, add: --build-context package=FOLDER
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY . .
# The package's maintainer. The default suits a package that only ever goes into this image.
ARG DEBEMAIL="Image build <root@localhost>"
RUN ./dev package

FROM scratch AS package
COPY --from=build /src/build/queue_*.deb /

FROM ${BASE}
# A fixed number lets a volume keep its owner from one image to the next, and lets Kubernetes see that it is not root.
RUN --mount=type=bind,from=package,target=/mnt/package \
    groupadd --gid 10001 queue \
 && useradd --uid 10001 --gid queue --home-dir /var/lib/queue --shell /usr/sbin/nologin --no-log-init queue \
 && apt-get -qq update \
 && DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \
    /mnt/package/queue_*.deb ca-certificates tzdata \
 && rm -rf /var/lib/apt/lists/*

# There is no VOLUME, as an anonymous one would pass for a mount and still be thrown away.
ENV QUEUE_REQUIRE_MOUNT=1 QUEUE_HEARTBEAT_FILE=/dev/shm/queue-heartbeat
USER 10001:10001
HEALTHCHECK --start-period=10s CMD find "$QUEUE_HEARTBEAT_FILE" -newermt '10 seconds ago' | grep -q .
# TERM is the default, but unless it is named, Docker takes any `docker kill --signal` for a stop and will not restart.
STOPSIGNAL SIGTERM
ENTRYPOINT ["/usr/bin/queue"]
CMD ["work"]
