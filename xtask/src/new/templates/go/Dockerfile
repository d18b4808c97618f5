# Scalewright has not built an image from this file.

FROM golang:@GO@-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /@PACKAGE@ .

# It has CA certificates and no shell.
FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /@PACKAGE@ /usr/local/bin/
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/@PACKAGE@"]
