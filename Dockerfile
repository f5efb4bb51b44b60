FROM python:3.13-slim

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[postgres]" \
    && useradd --create-home --uid 1000 graphmind \
    && install -d -o graphmind /data

USER 1000
WORKDIR /data
VOLUME /data
# Relative, like the graph file's default, so both stores are on the volume.
ENV GRAPHMIND_DB=runs.db
# The model for recall by meaning and its vectors outlast the container.
ENV XDG_CACHE_HOME=/data/.cache
EXPOSE 4747
ENTRYPOINT ["graphmind"]
CMD ["mcp"]
