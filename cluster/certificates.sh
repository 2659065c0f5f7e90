#!/usr/bin/env bash
# Make a certificate authority, and certificates for the cluster's hosts and for its users, good for a year.
#   cluster/certificates.sh DIR
set -euo pipefail
umask 077
mkdir "${1:?usage: certificates.sh DIR}"
cd "$1"

key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365)
openssl req -x509 "${key[@]}" -subj /CN=shelfcast-ca -addext keyUsage=critical,keyCertSign -keyout ca.key -out ca.pem
for name in node client; do
    openssl req -x509 "${key[@]}" -subj "/CN=shelfcast-$name" -CA ca.pem -CAkey ca.key \
        -addext basicConstraints=CA:FALSE -keyout "$name.key" -out "$name.pem"
done

tls=DASK_DISTRIBUTED__COMM__TLS
printf 'export %s=%q\n' DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION True "${tls}__CA_FILE" "$PWD/ca.pem" \
    "${tls}__CLIENT__CERT" "$PWD/client.pem" "${tls}__CLIENT__KEY" "$PWD/client.key" >client.env
echo "Before you run shelfcast: . $PWD/client.env"
