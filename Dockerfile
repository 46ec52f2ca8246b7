# Serves a bundle that is mounted at /model. See docs/deploying.md.
FROM python:3.11-slim AS build
COPY lightning_text /project/lightning_text
COPY packaging/runtime /project/packaging/runtime
COPY requirements.txt /project/
# The versions that the tests run with. pip takes no extras in constraints.
RUN grep -v '\[' /project/requirements.txt > /project/constraints.txt \
    && python -m venv /opt/runtime \
    && /opt/runtime/bin/pip install --no-cache-dir -c /project/constraints.txt /project/packaging/runtime

FROM python:3.11-slim
COPY --from=build /opt/runtime /opt/runtime
ENV PATH=/opt/runtime/bin:$PATH
USER 65534:65534
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/health', timeout=5)"]
ENTRYPOINT ["lt-run", "serve", "--ckpt_path", "/model", "--host", "0.0.0.0"]
