nats:
  embedded: true
  listen: 127.0.0.1:0
  dataDir: DATA
http:
  listen: PAGE
sources:
  inbox:
    url: sftp://demo@SERVER/inbox/
    password: PASSWORD
    ignoreHeaderLine: true
    excludeExt: &lines [jsonl, ndjson, jsonl.gz, ndjson.gz, jsonl.zst, ndjson.zst]
    jsonPath: $[*]
    xPath: /*/*
    subject: demo.${file:name.ext.single}
    move: .done
    moveFailed: .failed
    recursive: true
    sortBy: file:name
    initialDelay: 0
    delay: 200ms
    readLockCheckInterval: 400ms
  lines:
    url: sftp://demo@SERVER/inbox/
    password: PASSWORD
    includeExt: *lines
    subject: lines.json
    move: .done
    moveFailed: .failed
    recursive: true
    initialDelay: 0
    delay: 200ms
    readLockCheckInterval: 400ms
  prices:
    url: sftp://demo@SERVER/prices/
    password: PASSWORD
    decimalSeparator: ","
    fields:
      sku: {from: Artikel, required: true}
      price: {from: Preis, type: decimal}
      validFrom: {from: Gültig ab, type: date, format: dd.MM.yyyy}
      active: {from: Aktiv, values: {ja: true, nein: false}}
    trailer: 'Summe;${count};${sum:price}'
    subject: prices.new
    move: .done
    moveFailed: .failed
    sortBy: file:name
    initialDelay: 0
    delay: 200ms
    readLockCheckInterval: 400ms
sinks:
  from-csv:
    url: sftp://demo@SERVER/outbox/
    password: PASSWORD
    subject: demo.csv
    fileName: from-csv.ndjson
    rotateInterval: 300ms
  from-json:
    url: sftp://demo@SERVER/outbox/
    password: PASSWORD
    subject: demo.json
    fileName: from-json.csv
    rotateInterval: 300ms
  from-xml:
    url: sftp://demo@SERVER/outbox/
    password: PASSWORD
    subject: demo.xml
    fileName: from-xml.xml
    rotateInterval: 300ms
