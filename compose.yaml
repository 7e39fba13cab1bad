# UNTESTED: no container engine has run this file. docs/operations.md says what to put in .env and ./tls.
name: towpath

x-towpath: &towpath
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 45s  # Runs get 30 s to end.
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-worker: &worker
  <<: *towpath
  environment:
    TOWPATH_CERTIFICATES: /certificates
  volumes: ["certificates:/certificates:ro", "spool:/spool", "data:/data"]
  networks: [cluster]
  depends_on: [scheduler]

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    user: postgres
    environment:
      POSTGRES_USER: towpath
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env, in letters and digits.}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [store]  # Workers run users' code, and must not reach the store.
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, towpath]
      interval: 3s
      retries: 20

  certificates:
    <<: *towpath
    restart: "no"
    entrypoint: [sh, -c, "test -f /certificates/ca.pem || towpath cluster certificates /certificates"]
    volumes: ["certificates:/certificates"]
    network_mode: none

  scheduler:
    <<: *towpath
    command: [cluster, scheduler, --host, scheduler]
    environment:
      TOWPATH_CERTIFICATES: /certificates
    volumes: ["certificates:/certificates:ro"]
    networks: [cluster]
    depends_on:
      certificates: {condition: service_completed_successfully}

  worker-a:
    <<: *worker
    command: [cluster, worker, scheduler, --name, a, --shared, /data]

  worker-b:
    <<: *worker
    command: [cluster, worker, scheduler, --name, b, --shared, /data]

  server:
    <<: *towpath
    command:
      - serve
      - --host=0.0.0.0
      - --url=${PUBLIC_URL:?Put PUBLIC_URL in .env, as in https://towpath.example.org:8642.}
      - --tls-cert=/tls/cert.pem
      - --tls-key=/tls/key.pem
      - --data-root=/data
      - --scheduler=scheduler
      - --worker=least_load
    environment:
      TOWPATH_DATABASE_URL: postgresql://towpath:${POSTGRES_PASSWORD:?}@postgres/towpath?sslmode=disable
      TOWPATH_SPOOL: /spool
      TOWPATH_CERTIFICATES: /certificates
    ports: ["${LISTEN_ON:-127.0.0.1}:8642:8642"]
    volumes: ["home:/var/lib/towpath", "certificates:/certificates:ro", "spool:/spool", "data:/data", "./tls:/tls:ro"]
    networks: [cluster, store]
    depends_on:
      postgres: {condition: service_healthy}
      scheduler: {condition: service_started}
    healthcheck:
      # It asks itself, by an address that its certificate does not name.
      test:
        - CMD
        - python
        - -c
        - import httpx2; httpx2.get("https://127.0.0.1:8642/healthz", verify=False, trust_env=False).raise_for_status()
      interval: 15s
      start_period: 30s

networks:
  cluster:
  store: {internal: true}

volumes:
  certificates:
  data:
  home:
  postgres:
  spool:
