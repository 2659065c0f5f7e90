#!/usr/bin/env bash
# Start or stop a Dask scheduler on the first host and workers on the others, over ssh and with mutual TLS.
#   cluster/hosts.sh start CERTIFICATES SCHEDULER_HOST WORKER_HOST...
#   cluster/hosts.sh stop HOST...
# DASK is the dask command on the hosts, CORES the workers on each (default: one a core), and SSH the way there.
set -euo pipefail
read -ra ssh <<<"${SSH:-ssh}"
home=.shelfcast-cluster
tls="--protocol tls --tls-ca-file ca.pem --tls-cert node.pem --tls-key node.key"

launch() { # HOST ROLE ARGUMENTS
    tar -C "$certificates" -c ca.pem node.pem node.key | "${ssh[@]}" "$1" "umask 077; mkdir -p $home; tar -C $home -x"
    "${ssh[@]}" "$1" "cd $home; DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True \
        DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL=120s \
        setsid ${DASK:-dask} $2 $3 --host $1 $tls >$2.log 2>&1 </dev/null & echo \$! >$2-$1.pid"
}

case "${1:-}" in
start)
    certificates=${2:?} scheduler=${3:?}
    shift 3
    # Dask's HTTP server has no TLS and would listen on every interface, even with no dashboard.
    launch "$scheduler" scheduler "--port 8786 --dashboard-address 127.0.0.1:8787"
    for host in "$@"; do
        launch "$host" worker "tls://$scheduler:8786 --nworkers ${CORES:-\$(nproc)} --nthreads 1 --dashboard-address 127.0.0.1:0"
    done
    echo "Add to your shelfcast command: --scheduler tls://$scheduler:8786"
    ;;
stop)
    shift
    for host in "$@"; do
        "${ssh[@]}" "$host" "cd $home; for file in *-$host.pid; do kill -TERM -\$(cat \$file); rm \$file; done"
    done
    ;;
*)
    sed -n '2,5s/^# //p' "$0" >&2
    exit 2
    ;;
esac
