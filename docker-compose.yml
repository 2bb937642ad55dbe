# NATS, an SFTP server and sftpipe, to try on one machine. A CSV file put in inbox/ becomes events, and those become a
# JSON Lines file in outbox/. See docs/deploying.md.
name: sftpipe

services:
  sftpipe:
    build: .
    environment:
      SFTPIPE_NATS_URL: nats://nats:4222
      # The status page asks for this, under any user name.
      SFTPIPE_HTTP_PASSWORD: ${SFTPIPE_HTTP_PASSWORD:-demo}

      SFTPIPE_SOURCES_ORDERS_URL: sftp://sftp:2022/inbox/
      SFTPIPE_SOURCES_ORDERS_USERNAME: demo
      SFTPIPE_SOURCES_ORDERS_PASSWORD: demo
      SFTPIPE_SOURCES_ORDERS_INCLUDE_EXT: csv
      SFTPIPE_SOURCES_ORDERS_IGNORE_HEADER_LINE: "true"
      # Compose replaces ${…} itself, so a placeholder of sftpipe's is written $${…}.
      SFTPIPE_SOURCES_ORDERS_SUBJECT: orders.$${file:onlyname.noext}
      SFTPIPE_SOURCES_ORDERS_MOVE: .done
      SFTPIPE_SOURCES_ORDERS_MOVE_FAILED: .failed
      # These waits are short, so that there is soon something to see. An upload over a slow line needs the defaults.
      SFTPIPE_SOURCES_ORDERS_DELAY: 1s
      SFTPIPE_SOURCES_ORDERS_READ_LOCK_CHECK_INTERVAL: 2s

      SFTPIPE_SINKS_EXPORT_URL: sftp://sftp:2022/outbox/
      SFTPIPE_SINKS_EXPORT_USERNAME: demo
      SFTPIPE_SINKS_EXPORT_PASSWORD: demo
      SFTPIPE_SINKS_EXPORT_SUBJECT: orders.*
      SFTPIPE_SINKS_EXPORT_FILE_NAME: orders-$${date:now:yyyyMMdd}.ndjson
      SFTPIPE_SINKS_EXPORT_ROTATE_INTERVAL: 2s
    ports:
      - 127.0.0.1:9474:9474
    volumes:
      - spool:/tmp
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 15s
    restart: unless-stopped
    depends_on:
      nats: {condition: service_healthy}
      sftp: {condition: service_healthy}

  nats:
    image: nats:2.14-alpine
    command: [--config, /etc/nats/sftpipe.conf]
    configs:
      - {source: nats, target: /etc/nats/sftpipe.conf}
    ports:
      - 127.0.0.1:4222:4222
    volumes:
      - nats:/data
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  sftp:
    image: drakkan/sftpgo:v2.7
    command:
      - sh
      - -c
      - >-
        mkdir -p /srv/sftpgo/data/inbox /srv/sftpgo/data/outbox &&
        exec sftpgo portable --config-dir /var/lib/sftpgo --directory /srv/sftpgo/data
        --sftpd-port 2022 --username demo --password demo --permissions '*'
    ports:
      - 127.0.0.1:2022:2022
    volumes:
      - sftp-files:/srv/sftpgo
      # The host keys. sftpipe pins the first that it sees, and would refuse a new container that had others.
      - sftp-keys:/var/lib/sftpgo
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/2022"]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

configs:
  nats:
    content: |
      port: 4222
      http: 127.0.0.1:8222
      # The largest event. The server's default is 1MB.
      max_payload: 32MB
      max_pending: 128MB
      jetstream {
        store_dir: /data
        # Each message is on disk before it is acknowledged, so a power cut loses none. docs/deploying.md has the cost.
        sync_interval: always
      }

volumes:
  nats:
  sftp-files:
  sftp-keys:
  spool:
