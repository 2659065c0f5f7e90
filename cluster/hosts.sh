#!/usr/bin/env bash
# Start or stop a Dask scheduler on the first host and workers on the others, over ssh and with mutual TLS.
#   cluster/hosts.sh start CERTIFICATES SCHEDULER_HOST WORKER_HOST...
#   cluster/hosts.sh stop HOST...
# A host may be USER@HOST.
# DASK is the dask command on the hosts, CORES the workers on each (default: one a core), and SSH the way there.
set -euo pipefail
read -ra ssh <<<"${SSH:-ssh}"
home=.shelfcast-cluster
tls="--protocol tls --tls-ca-file ca.pem --tls-cert node.pem --tls-key node.key"

address() { # HOST
    # Debian gives a host's own name a loopback address, and ssh knows names that no host does. Then the address at
    # which ssh arrived stands in, or else the host's first.
    local name=${1##*@}
    case $name in localhost | 127.*) echo "$name" && return ;; esac
    "${ssh[@]}" "$1" "if getent ahosts $name | head -1 | grep -Eqv '^(127\.|::1 )'; then echo $name; else
        printf '%s\n' \$(echo \$SSH_CONNECTION | cut -d' ' -f3) \$(hostname -I) | grep -Ev '^127\.|:|^\$'; fi" |
        sed -n 1p | grep . || { echo "$1 has no address that other hosts can reach: name it by one." >&2 && exit 1; }
}

launch() { # HOST ROLE ARGUMENTS
    tar -C "$certificates" -c ca.pem node.pem node.key | "${ssh[@]}" "$1" "umask 077; mkdir -p $home; tar -C $home -x"
    "${ssh[@]}" "$1" "cd $home; DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True \
        DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL=120s \
        setsid ${DASK:-dask} $2 $3 $tls >$2.log 2>&1 </dev/null & echo \$! >$2-$1.pid"
}

case "${1:-}" in
start)
    certificates=${2:?} scheduler=${3:?}
    shift 3
    head=$(address "$scheduler")
    # Dask's HTTP server has no TLS and would listen on every interface, even with no dashboard.
    launch "$scheduler" scheduler "--host $head --port 8786 --dashboard-address 127.0.0.1:8787"
    for host in "$@"; do
        own=$(address "$host")
        launch "$host" worker "tls://$head:8786 --host $own --nworkers ${CORES:-\$(nproc)} --nthreads 1 \
            --dashboard-address 127.0.0.1:0"
    done
    echo "Add to your shelfcast command: --scheduler tls://$head:8786"
    ;;
stop)
    shift
    for host in "$@"; do
        "${ssh[@]}" "$host" "cd $home; for file in *-$host.pid; do kill -TERM -\$(cat \$file); rm \$file; done"
    done
    ;;
*)
    sed -n '2,6s/^# //p' "$0" >&2
    exit 2
    ;;
esac
