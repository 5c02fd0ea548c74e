# One image for GPU and CPU: PyTorch's default build uses a GPU where the container has one.
# For a much smaller image without CUDA: docker build --build-arg TORCH=cpu .
FROM python:3.12-slim
ARG TORCH=cuda
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1

WORKDIR /opt/kenmei
COPY requirements.txt .
RUN if [ "$TORCH" = cpu ]; then \
      pip install --index-url https://download.pytorch.org/whl/cpu "$(grep '^torch' requirements.txt)"; \
    fi \
    && pip install --requirement requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY backend backend
COPY models models
RUN pip install '.[cluster]' && useradd --create-home --uid 1000 kenmei && install -d -o kenmei /data

USER 1000
WORKDIR /data
ENV KENMEI_HOME=/data HF_HOME=/data/huggingface KENMEI_HOST=0.0.0.0
VOLUME /data
EXPOSE 9090
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9090/health')"]
CMD ["kenmei", "serve"]
