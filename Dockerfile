# scripts/image builds this. Its context is a root file system with the binary and its libraries.
FROM scratch
COPY . /
USER 65532:65532
ENTRYPOINT ["/usr/bin/trapline"]
CMD ["start"]
