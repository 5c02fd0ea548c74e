# Label Studio and kenmei. Put KENMEI_SECRET=<a long random string> in .env, then: docker compose up -d
services:
  label-studio:
    image: heartexlabs/label-studio:1.23.2
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["label-studio:/label-studio/data"]
    environment:
      # A backend and its webhook on a private network need both of these.
      ML_BLOCK_LOCAL_IP: "false"
      SSRF_PROTECTION_ENABLED: "false"
      COLLECT_ANALYTICS: "false"
      LATEST_VERSION_CHECK: "false"
      SENTRY_DSN: ""
      FRONTEND_SENTRY_DSN: ""

  kenmei: &kenmei
    build:
      context: .
      args:
        TORCH: ${TORCH:-cpu}
    restart: unless-stopped
    init: true
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["kenmei:/data", ".:/files:ro"]
    networks:
      default:
        aliases: [kenmei.internal] # Label Studio sends no events to a host name without a dot
    env_file: [{ path: .env, required: false }]
    environment:
      KENMEI_SECRET: ${KENMEI_SECRET:?put KENMEI_SECRET=<a long random string> in .env}
      KENMEI_URL: http://kenmei.internal:9090
      KENMEI_BROWSER_URL: http://localhost:9090
      KENMEI_LABEL_STUDIO_URL: http://label-studio:8080
      KENMEI_LABEL_STUDIO_BROWSER_URL: http://localhost:8080

  # With the settings of docs/deployment.md: docker compose --profile cluster up -d --scale worker=2
  worker:
    <<: *kenmei
    profiles: [cluster]
    command: [kenmei, worker]
    ports: []
    networks: [default]
    healthcheck: { disable: true }

  postgres:
    image: postgres:17
    profiles: [cluster]
    restart: unless-stopped
    volumes: ["postgres:/var/lib/postgresql/data"]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}

  redis:
    image: redis:8
    profiles: [cluster]
    restart: unless-stopped

volumes:
  postgres:
  label-studio:
  kenmei:
