ARG BASE=python:3.11-slim-bookworm

# Both installs go to a staging folder, so that neither wheels nor pip's settings reach the image.
FROM ${BASE} AS builder
USER root
ENV PIP_FIND_LINKS=/build/wheels PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PIP_BREAK_SYSTEM_PACKAGES=1
WORKDIR /build
COPY image/wheels wheels

FROM builder AS dependencies
# "tensorflow[and-cuda]" for NVIDIA GPUs, or "keep" for a base that has its own TensorFlow.
ARG TENSORFLOW=tensorflow-cpu
ARG PIP_NO_INDEX=0
COPY constraints.txt image/requirements.txt image/additions.txt image/install-dependencies.sh image/shrink.py ./
RUN sh install-dependencies.sh /staged

FROM builder AS package
ARG PIP_NO_INDEX=0
COPY pyproject.toml README.md LICENSE ./
COPY component/fitguard.pth component/
COPY component/fitguard component/fitguard
RUN python3 -m pip install --no-deps --no-warn-script-location --root /staged .

FROM ${BASE}
USER root
# Slim images ship the standard library without bytecode, and it cannot be written later.
RUN python3 -m compileall -q -x 'test|-packages' "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && install -d -m 1777 /work && { [ -e /scratch ] || ln -s tmp /scratch; }
# All that is written goes to /tmp, so one writable folder is enough. A volume at /scratch lands there too.
# USER names the account to libraries when the uid has no entry in /etc/passwd.
ENV HOME=/tmp TMPDIR=/tmp XDG_CACHE_HOME=/tmp/.cache USER=fitguard PYTHONUNBUFFERED=1 \
    MLFLOW_DISABLE_TELEMETRY=true DO_NOT_TRACK=true NO_GCE_CHECK=true PIP_DISABLE_PIP_VERSION_CHECK=1 \
    GIT_PYTHON_REFRESH=quiet
# GKE mounts NVIDIA's driver there, and expects the image to look for it.
ENV LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/local/nvidia/lib64:/usr/local/nvidia/lib \
    PATH=$PATH:/usr/local/nvidia/bin
LABEL org.opencontainers.image.title="fitguard" \
      org.opencontainers.image.description="Runs a Python job, explains its memory, and fails when it leaks" \
      org.opencontainers.image.licenses="Apache-2.0"
VOLUME /tmp
WORKDIR /work
USER 1000:1000
# KFP's DockerRunner would put a base's entry point in front of the step's command.
ENTRYPOINT []
CMD ["fitguard", "--help"]
COPY --from=dependencies /staged /
COPY --from=package /staged /
