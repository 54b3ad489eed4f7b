# Sourced by the examples that need servers. It moves to a temporary folder, puts the built programs on the
# PATH, and at exit stops what it has started and removes that folder. Every server listens on loopback only.
set -euo pipefail

# Prints the comment at the top of the script, and exits.
usage() {
    sed -n '2,/^[^#]/s/^# \?//p' "$script"
    [[ $1 == --help || $1 == -h ]] && exit 0 || exit 2
}

die() {
    echo "$0: $1" >&2
    exit 1
}

need() {
    local program
    for program; do command -v "$program" >/dev/null || die "$program is missing"; done
}

clean_up() {
    local i
    for ((i = ${#servers[@]} - 1; i >= 0; i--)); do
        kill "${servers[i]}" 2>/dev/null && wait "${servers[i]}" || true
    done
    rm -rf "$work"
}

# start NAME COMMAND...: in the background, with its output in NAME.log. Ctrl-C does not reach it.
start() {
    setsid "${@:2}" >"$1.log" 2>&1 &
    servers+=($!)
}

# await NAME COMMAND...: until the command succeeds, for two minutes at most.
await() {
    local deadline=$((SECONDS + 120)) server
    until "${@:2}" >/dev/null 2>&1; do
        for server in "${servers[@]}"; do
            kill -0 "$server" 2>/dev/null || die "a server has exited: $(tail ./*.log)"
        done
        ((SECONDS < deadline)) || die "waited in vain for $1: $(tail "$1.log")"
        sleep 0.2
    done
}

# free_port [PORT]: prints that port if nothing listens on it; by default, any such port.
free_port() {
    python3 -c 'import socket, sys
print(socket.create_server(("127.0.0.1", int(sys.argv[1]))).getsockname()[1])' "${1:-0}" 2>/dev/null ||
        die "the port ${1-} is in use"
}

secret() {
    od -An -N24 -tx1 /dev/urandom | tr -d ' \n'
}

web() {
    curl --no-progress-meter --fail-with-body --noproxy '*' "$@"
}

s3() {
    web --aws-sigv4 aws:amz:us-east-1:s3 --user "$NEEDLE_S3_ACCESS_KEY:$NEEDLE_S3_SECRET_KEY" \
        --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$@"
}

# upload FILE...: to the same relative paths in the bucket. Any S3 client would do.
upload() {
    local file
    for file; do
        printf 'upload-file = "%s"\nurl = "%s"\n' "$file" "$NEEDLE_S3_ENDPOINT/lake/${file//=/%3D}"
    done | s3 --fail-early --parallel --parallel-max 8 --config -
}

# start_minio [PORT]: with the bucket `lake`. Exports NEEDLE_S3_*.
start_minio() {
    local address
    address=127.0.0.1:$(free_port "$@")
    "$root/tests/services/minio.sh"
    echo "== MinIO, on $address"
    NEEDLE_S3_SECRET_KEY=$(secret)
    export NEEDLE_S3_ENDPOINT=http://$address NEEDLE_S3_REGION=us-east-1 NEEDLE_S3_ACCESS_KEY=needle
    export NEEDLE_S3_SECRET_KEY
    HOME=$work MINIO_ROOT_USER=$NEEDLE_S3_ACCESS_KEY MINIO_ROOT_PASSWORD=$NEEDLE_S3_SECRET_KEY MINIO_BROWSER=off \
        MINIO_UPDATE=off MINIO_API_REQUESTS_MAX=10000 \
        start minio "$tools/minio/bin/minio" server --quiet --address "$address" minio
    await minio web "$NEEDLE_S3_ENDPOINT/minio/health/cluster"
    s3 --request PUT "$NEEDLE_S3_ENDPOINT/lake"
}

# start_postgres [PORT]: with the user and the database `needle`. Sets $catalog, and exports PGPASSWORD.
start_postgres() {
    local port programs owner=(env LC_ALL=C)
    port=$(free_port "$@")
    "$root/tests/services/postgres.sh"
    echo "== Postgres, on 127.0.0.1:$port"
    programs=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
    PGPASSWORD=$(secret) catalog=postgres://needle@127.0.0.1:$port/needle
    export PGPASSWORD
    mkdir -m 700 postgres
    echo "$PGPASSWORD" >postgres/password
    if ((EUID == 0)); then # Postgres refuses to run as root
        owner+=(setpriv --reuid nobody --regid nogroup --clear-groups)
        chmod 711 .
        chown -R nobody postgres
    fi
    "${owner[@]}" "$programs/initdb" --no-sync --auth scram-sha-256 --pwfile postgres/password -U needle \
        --encoding UTF8 postgres/data >/dev/null
    start postgres "${owner[@]}" "$programs/postgres" -D postgres/data -h 127.0.0.1 -p "$port" -k ''
    await postgres "$programs/createdb" -h 127.0.0.1 -p "$port" -U needle needle
}

# start_kafka [PORT]: with the topic `events`. Sets $broker.
start_kafka() {
    local controller java=(java -Xmx384m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp "$tools/kafka/libs/*")
    need kcat
    broker=127.0.0.1:$(free_port "$@")
    controller=127.0.0.1:$(free_port)
    "$root/tests/services/kafka.sh"
    echo "== Kafka, on $broker"
    cat >kafka.properties <<END
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@$controller
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://$broker,CONTROLLER://$controller
advertised.listeners=PLAINTEXT://$broker
log.dirs=kafka
log.cleaner.enable=false
controlled.shutdown.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
END
    "${java[@]}" kafka.tools.StorageTool format -t bmVlZGxlLWxha2UtZGVtbw -c kafka.properties >kafka.log 2>&1 ||
        die "$(tail kafka.log)"
    start kafka "${java[@]}" kafka.Kafka kafka.properties
    await kafka kcat -b "$broker" -L -t events # which makes the topic
}

# start_needled ARGUMENT...: sets $url, and exports the secret with which `needle token` signs.
start_needled() {
    local address
    address=127.0.0.1:$(free_port)
    url=http://$address NEEDLED_JWT_SECRET=$(secret)
    export NEEDLED_JWT_SECRET
    echo "== needled, on $address"
    start needled needled --bind "$address" "$@"
    await needled web "$url/readyz"
}

script=$(realpath "$0")
root=${script%/*/*}
bin=$(realpath -m "${NEEDLE_BUILD_DIR:-$root/build}/bin")
tools=$(realpath -m "${NEEDLE_TEST_TOOLS:-$HOME/.cache/needle-tests}")
[[ ${1-} != --help && ${1-} != -h ]] || usage "$1"
[[ -x $bin/needled ]] || die "$bin/needled is missing; run: cmake -S . -B build && cmake --build build"
need curl python3

work=$(mktemp -d)
servers=()
trap clean_up EXIT
trap 'exit 130' INT TERM
cd "$work"
export PATH=$bin:$PATH NEEDLE_TEST_TOOLS=$tools XDG_CACHE_HOME=$work/cache
# The examples stay on this machine, so no cloud's metadata service is asked for credentials.
export AWS_EC2_METADATA_DISABLED=true NO_GCE_CHECK=true NEEDLE_AZURE_MANAGED_IDENTITY=off
