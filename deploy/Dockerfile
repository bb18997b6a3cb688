# Build from the top of the repository: docker build --file deploy/Dockerfile --tag perilune .
ARG PYTHON_IMAGE=python:3.11-slim
FROM ${PYTHON_IMAGE}

ENV PATH=/opt/perilune/bin:$PATH \
    HOME=/home/perilune \
    PIP_NO_CACHE_DIR=1 \
    OPENBLAS_NUM_THREADS=1

# The dependencies have a layer of their own, which outlasts changes to the source.
COPY pyproject.toml constraints.txt /usr/src/perilune/
RUN python -m venv /opt/perilune \
    && cd /usr/src/perilune \
    && python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
        > /tmp/requirements.txt \
    && pip install --no-compile --constraint constraints.txt --requirement /tmp/requirements.txt

# Running it once leaves the kernels' machine code, and the bytecode of the modules that a worker imports.
COPY . /usr/src/perilune/
RUN pip install --no-deps /usr/src/perilune \
    && perilune run /usr/src/perilune/deploy/warm-up.toml \
    && python -c "import perilune._cluster.worker, perilune._cluster.remote" \
    && chown --recursive 10001:10001 $HOME

USER 10001:10001
WORKDIR $HOME
ENTRYPOINT ["perilune"]
