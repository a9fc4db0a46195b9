ARG BUILD_IMAGE=golang:1.26-bookworm

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
ARG VERSION=unknown
ARG REVISION=unknown
RUN make install VERSION="$VERSION" REVISION="$REVISION" DESTDIR=/image && deploy/release/glibc.sh /image

# The exporter and glibc, and nothing of NVIDIA's: NVML must match the node's driver, so it is the node's own.
FROM scratch
COPY --from=build /image /
LABEL org.opencontainers.image.title="gpu_node_exporter" org.opencontainers.image.licenses="Apache-2.0"
ENV PATH=/usr/local/bin
USER 65534:65534
EXPOSE 10940
ENTRYPOINT ["/usr/local/bin/gpu_node_exporter"]
