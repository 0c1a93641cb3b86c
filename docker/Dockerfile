# One image for MLflow, Prefect, the scheduled worker, the API and Dask's workers.
FROM python:3.14-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/recs \
    && /opt/recs/bin/pip install --no-cache-dir --constraint constraints.txt '.[dask,postgres]'

FROM python:3.14-slim
COPY --from=build /opt/recs /opt/recs
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --create-home --uid 1000 recs \
    && install --directory --owner recs --group recs --mode 700 /state /config
ENV PATH=/opt/recs/bin:$PATH \
    NUMBA_CACHE_DIR=/state/kernels \
    PYTHONUNBUFFERED=1 \
    RECS_HOME=/state/home
USER recs
WORKDIR /config
CMD ["recs", "--help"]
