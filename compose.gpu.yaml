# With an NVIDIA GPU: docker compose -f compose.yaml -f compose.gpu.yaml up -d --build
services:
  kenmei: &gpu
    build:
      args:
        TORCH: cuda
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]
  worker: *gpu
