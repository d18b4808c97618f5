# Scalewright has built this file only on substitutes for its base images.
# From the repository's root: docker build -f deploy/images/bridge.Dockerfile karpenter-bridge

FROM golang:1.27.3-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /karpenter-bridge .

FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /karpenter-bridge /usr/local/bin/
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/karpenter-bridge"]
