FROM golang:1.27-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w -X main.version=$VERSION" -o /out/harelane ./cmd/harelane \
 && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/harelane /harelane
# A new volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
# An address without a port takes RABBIT_PORT.
ENV PATH=/ \
    PUBLISHER_ADDR=:8080 \
    CONSUMER_ADDR=:8081 \
    BROKER_AMQP_ADDR=: \
    BROKER_HTTP_ADDR=:15672 \
    BROKER_METRICS_ADDR=:15692 \
    BROKER_DATA_DIR=/data
VOLUME /data
EXPOSE 5672 8080 8081 15672 15692
HEALTHCHECK --interval=5s --timeout=5s --start-period=30s CMD ["/harelane", "health"]
ENTRYPOINT ["/harelane"]
CMD ["up"]
