#!/bin/sh
# Write the .env that compose.yaml needs, with random secrets that only you can read.
set -eu

file=${1:-$(dirname "$0")/../.env}
if [ -e "$file" ]; then
    echo "$file exists already. A new key would lock you out of the database." >&2
    exit 1
fi

umask 077
for name in EMAILVALET_SECRET_KEY POSTGRES_PASSWORD GRAFANA_PASSWORD; do
    echo "$name=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')" # hex needs no escaping in a URL
done >"$file"
echo "Wrote $file. Keep a copy: the database can't be opened without its key."
