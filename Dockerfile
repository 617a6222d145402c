# For those with Docker, Podman or Buildah. `make images` builds the same images with Go alone.
#
#   docker build --target exporter -t localhost/weir-exporter:0.2.0 .
#   docker build --target scaler -t localhost/weir-scaler:0.2.0 .
ARG GO_IMAGE=docker.io/library/golang:1.26

FROM --platform=$BUILDPLATFORM ${GO_IMAGE} AS build
ARG TARGETARCH
ARG VERSION=dev
WORKDIR /src
COPY . .
ENV CGO_ENABLED=0 GOWORK=off
RUN --mount=type=cache,target=/root/.cache/go-build --mount=type=cache,target=/go/pkg/mod \
    for program in exporter scaler; do \
      GOARCH=$TARGETARCH go -C $program build -trimpath -o /out/ \
        -ldflags "-s -w -X github.com/weirscale/weir/shared/buildinfo.Version=$VERSION" \
        ./cmd/weir-$program || exit; \
    done

FROM scratch AS base
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
ENV PATH=/usr/local/bin
USER 65532:65532
LABEL org.opencontainers.image.licenses=Apache-2.0

FROM base AS scaler
COPY --from=build /out/weir-scaler /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/weir-scaler"]

FROM base AS exporter
COPY --from=build /out/weir-exporter /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/weir-exporter"]
