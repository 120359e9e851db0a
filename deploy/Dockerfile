# From the repository's root: docker build -f deploy/Dockerfile -t heedful .
FROM python:3.12-slim

ENV HEEDFUL_CACHE=/opt/models
RUN --mount=target=/source pip install --no-cache-dir "/source[server]" \
    && HF_HOME=/tmp/hub heedful download \
    && rm -rf /tmp/hub \
    && chmod -R a+rX /opt/models \
    && useradd --create-home heedful \
    && install -d -o heedful /data

# The models are inside, so it needs no network but its store and its webhook.
ENV HF_HUB_OFFLINE=1 XDG_STATE_HOME=/data
USER heedful
VOLUME /data
EXPOSE 8080
HEALTHCHECK --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]
ENTRYPOINT ["heedful", "serve", "--host", "0.0.0.0"]
CMD ["--policy", "banking"]
