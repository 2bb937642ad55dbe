# yaml-language-server: $schema=/usr/share/sftpipe/sftpipe.schema.json
#
# Fill in a source or a sink below, then:
#
#   sudo -u sftpipe sftpipe check -c /etc/sftpipe/sftpipe.yaml
#   sudo systemctl enable --now sftpipe
#
# Every option is in /usr/share/doc/sftpipe/options.md. Give local files by their full path.

nats:
  # A broker inside the process. To use a server of your own, put url in the place of dataDir.
  dataDir: /var/lib/sftpipe/broker
  #url: nats://localhost:4222

# Files to events.
#sources:
#  orders:
#    url: sftp://partner.example/outbox/
#    username: shop
#    privateKeyFile: /etc/sftpipe/id_ed25519
#    includeExt: csv
#    ignoreHeaderLine: true
#    move: .done
#    subject: orders.new

# Events to files.
#sinks:
#  export:
#    url: sftp://partner.example/inbox/
#    username: shop
#    privateKeyFile: /etc/sftpipe/id_ed25519
#    subject: orders.new
#    fileName: orders.csv
#    rotateEvents: 10000
