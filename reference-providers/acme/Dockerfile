FROM gcr.io/distroless/cc-debian13:nonroot
COPY acme-provider /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/acme-provider"]
