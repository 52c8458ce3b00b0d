# Wraps the binary that scripts/release leaves in dist/. Nothing is compiled here.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS verified
WORKDIR /dist
COPY dist/ ./
RUN name="onset-linux-$(uname -m)" && sha256sum --check "$name.sha256" && install --mode=755 "$name" /onset

FROM ${BASE}
# Group 0 may write, because OpenShift runs an image as an arbitrary user of that group.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --gid 0 --home-dir /data --no-create-home onset \
    && install --directory --owner=1000 --group=0 --mode=775 /data
COPY --from=verified /onset /usr/local/bin/onset
USER 1000
WORKDIR /data
# A base without glibc fails here, and not in the first nightly run.
RUN onset --version
ENTRYPOINT ["onset"]
