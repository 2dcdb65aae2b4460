# EmailValet on Kafka and PostgreSQL. Run deploy/new-env.sh first, and see docs/deploy.md.
name: emailvalet

x-container: &container
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local} # unlike the default, it rotates

x-health: &health
  interval: 10s
  timeout: 10s
  start_period: 2m

x-service: &service
  <<: *container
  image: emailvalet
  pull_policy: never # it is built here; whatever has that name in a registry is not ours
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  stop_grace_period: 30s
  depends_on: # not required, so that an override can leave them out for servers of your own
    kafka: {condition: service_healthy, required: false}
    postgres: {condition: service_healthy, required: false}
  healthcheck:
    <<: *health
    test:
      - CMD
      - python
      - -c
      - from urllib.request import urlopen; urlopen("http://127.0.0.1:8000/readyz")
  environment:
    EMAILVALET_HOST: 0.0.0.0
    EMAILVALET_KAFKA: ${EMAILVALET_KAFKA:-kafka:9092}
    EMAILVALET_DATABASE: ${EMAILVALET_DATABASE:-postgresql://emailvalet:${POSTGRES_PASSWORD}@postgres:5432/emailvalet}
    EMAILVALET_SECRET_KEY: ${EMAILVALET_SECRET_KEY:?run deploy/new-env.sh}
    EMAILVALET_RATE_LIMIT: ${EMAILVALET_RATE_LIMIT-50}
    # The rest are passed on if .env sets them.
    EMAILVALET_PUBLIC_URL:
    EMAILVALET_RETENTION_DAYS:
    EMAILVALET_SMTP_RELAY:
    EMAILVALET_TWILIO_ACCOUNT:
    EMAILVALET_TWILIO_TOKEN:
    EMAILVALET_TWILIO_NUMBER:
    EMAILVALET_KAFKA_PREFIX:
    EMAILVALET_KAFKA_PARTITIONS:
    EMAILVALET_KAFKA_REPLICAS:
    EMAILVALET_KAFKA_SECURITY:
    EMAILVALET_KAFKA_CA_FILE:
    EMAILVALET_KAFKA_CERT_FILE:
    EMAILVALET_KAFKA_KEY_FILE:
    EMAILVALET_KAFKA_SASL_MECHANISM:
    EMAILVALET_KAFKA_USERNAME:
    EMAILVALET_KAFKA_PASSWORD:

services:
  ingest:
    <<: *service
    build: {context: ., dockerfile: deploy/Dockerfile} # once, for all four
    command: [serve, --only, ingest]

  classifier:
    <<: *service
    command: [serve, --only, classifier]

  pager-gateway:
    <<: *service
    command: [serve, --only, pager-gateway]

  feedback:
    <<: *service
    command: [serve, --only, feedback]

  front-door:
    <<: *container
    image: nginxinc/nginx-unprivileged:1.30.5-alpine
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    sysctls: {net.ipv4.tcp_tw_reuse: 1} # each request takes a port, for a minute otherwise
    ports: ["127.0.0.1:${FRONT_DOOR_PORT:-8000}:8080"]
    volumes: ["./deploy/nginx.conf:/etc/nginx/nginx.conf:ro"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:8080/healthz"]

  kafka:
    <<: *container
    image: apache/kafka:4.3.2
    stop_grace_period: 1m
    environment:
      CLUSTER_ID: RW1haWxWYWxldCBrYWZrYQ
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://0.0.0.0:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # With no second broker, only the disk keeps acknowledged mail through a power cut.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/9092"] # Kafka's own tools each start a JVM

  postgres:
    <<: *container
    image: postgres:17.11-alpine
    command: [postgres, -c, max_connections=200] # a replica takes about eight
    shm_size: 256m
    stop_grace_period: 1m
    environment:
      POSTGRES_USER: emailvalet
      POSTGRES_DB: emailvalet
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/new-env.sh}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      # By TCP, since the server that creates the database answers on the Unix socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, emailvalet]

  prometheus:
    <<: *container
    image: prom/prometheus:v3.13.1
    cap_drop: [ALL]
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=30d
      - --web.listen-address=0.0.0.0:9090
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *container
    image: grafana/grafana:13.2.3
    cap_drop: [ALL]
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/new-env.sh}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/emailvalet.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./deploy/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - grafana:/var/lib/grafana
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  postgres:
  prometheus:
  grafana:
