# Scalewright has built this file only on substitutes for its base images.

FROM rust:@RUST@-trixie AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin @PACKAGE@

# The same Debian as above, for the same libc. It has CA certificates and no shell.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /src/target/release/@PACKAGE@ /usr/local/bin/
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
EXPOSE @PORT@
ENTRYPOINT ["/usr/local/bin/@PACKAGE@"]
