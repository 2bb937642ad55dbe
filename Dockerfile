FROM --platform=$BUILDPLATFORM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /image/usr/bin/sftpipe ./cmd/sftpipe
# /tmp is where files that must be read twice are spooled. A volume on sftpipe-data takes over that folder's owner.
RUN install -d -m 1777 /image/tmp \
 && install -d -m 700 -o 65532 -g 65532 /image/sftpipe/sftpipe-data \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -D -m 644 LICENSE /image/usr/share/doc/sftpipe/LICENSE

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
# A file mounted at /sftpipe/sftpipe.yaml is found by every command, the health check too.
WORKDIR /sftpipe
# An embedded broker would lose its events with the container, so it has to be asked for.
ENV SFTPIPE_NATS_EMBEDDED=false
ENV SFTPIPE_HTTP_LISTEN=0.0.0.0:9474
EXPOSE 9474
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s CMD ["/usr/bin/sftpipe", "health"]
ENTRYPOINT ["/usr/bin/sftpipe"]
CMD ["run"]
