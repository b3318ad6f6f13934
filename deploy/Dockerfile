# Build from the project's root: docker build -f deploy/Dockerfile .
FROM python:3.13-slim
COPY pyproject.toml README.md /source/
COPY streamgen /source/streamgen
RUN pip install --no-cache-dir /source \
    && rm -r /source \
    && useradd --system streamgen \
    && install -d -m 700 -o streamgen /state /cache
USER streamgen
ENV NUMBA_CACHE_DIR=/cache
VOLUME ["/state", "/cache"]
ENTRYPOINT ["streamgen"]
CMD ["tail", "/logs/access.log", "--state", "/state"]
