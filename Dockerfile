ARG BASE=python:3.11-slim-bookworm

# Installed into a staging folder, so that neither wheels nor pip's settings reach the image.
FROM ${BASE} AS dependencies
USER root
# "tensorflow[and-cuda]" for NVIDIA GPUs, or "keep" for a base that has its own TensorFlow.
ARG TENSORFLOW=tensorflow
ARG PIP_NO_INDEX=0
ENV PIP_FIND_LINKS=/build/wheels PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PIP_BREAK_SYSTEM_PACKAGES=1
WORKDIR /build
COPY image/wheels wheels
COPY constraints.txt image/requirements.txt image/install-dependencies.sh ./
RUN sh install-dependencies.sh /staged/dependencies

FROM dependencies AS package
COPY pyproject.toml README.md LICENSE ./
COPY component/fitguard component/fitguard
RUN python3 -m pip install --no-deps --no-warn-script-location --root /staged/package .

FROM ${BASE}
USER root
# Slim images ship the standard library without bytecode, and it cannot be written later.
RUN python3 -m compileall -q -x 'test|-packages' "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && install -d -m 1777 /scratch /work
COPY --from=dependencies /staged/dependencies /
COPY --from=package /staged/package /

# USER names the account to libraries when the uid has no entry in /etc/passwd.
ENV HOME=/scratch TMPDIR=/scratch XDG_CACHE_HOME=/scratch/.cache USER=fitguard PYTHONUNBUFFERED=1 \
    MLFLOW_DISABLE_TELEMETRY=true DO_NOT_TRACK=true NO_GCE_CHECK=true PIP_DISABLE_PIP_VERSION_CHECK=1 \
    GIT_PYTHON_REFRESH=quiet
ARG REVISION=unknown
LABEL org.opencontainers.image.title="fitguard" \
      org.opencontainers.image.description="Runs a TensorFlow training script and fails when it leaks memory" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.revision="${REVISION}"
VOLUME /scratch
WORKDIR /work
USER 1000:1000
# KFP's DockerRunner would put a base's entry point in front of the step's command.
ENTRYPOINT []
CMD ["fitguard", "--help"]
