#!/usr/bin/env bash
# Starts a throwaway PostgreSQL on loopback, changes it at random, and checks that applying its log, from wal2json and
# from Debezium's embedded engine, gives the same rows. Arguments go to pytest; --seed N picks another history.
# Needs Java 17 or later, and Maven. It installs Debian's PostgreSQL and wal2json if they are missing.
source "$(dirname "$0")/lib.sh"

mvn --batch-mode --quiet --file scripts/postgres/pom.xml -DincludeScope=runtime -DoutputDirectory="$scratch/jars" \
  dependency:copy-dependencies &
maven=$!

find_plugin() { compgen -G '/usr/lib/postgresql/*/lib/wal2json.so' | tail -1; }
if ! find_plugin >/dev/null; then
  apt-get update --quiet
  version=$(apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p')
  DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes "postgresql-$version" "postgresql-$version-wal2json"
fi
bin=$(dirname "$(find_plugin)")/../bin

use_binary
use_python 'psycopg[binary]==3.*'

# PostgreSQL refuses to run as root, and its own user cannot enter the scratch folder.
cluster=$(mktemp -d)
as_owner=()
if [ "$(id -u)" = 0 ]; then
  chown postgres "$cluster"
  as_owner=(runuser -u postgres --)
fi
postgres() { (cd "$cluster" && ${as_owner[@]+"${as_owner[@]}"} "$bin/$1" -D data "${@:2}" >/dev/null); }
at_exit+=('postgres pg_ctl stop --mode immediate' 'rm -rf "$cluster"')

unset "${!PG@}"
port=$(python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
postgres initdb --username postgres --auth trust --encoding UTF8 --locale C --no-sync
# Recent releases load only the plugins that a setting lists, and older ones refuse that setting.
if grep -q output_plugin_libraries "$cluster/data/postgresql.conf"; then
  echo "output_plugin_libraries = 'pgoutput, wal2json'" >>"$cluster/data/postgresql.conf"
fi
postgres pg_ctl start --wait --log log \
  -o "-h 127.0.0.1 -p $port -c unix_socket_directories= -c wal_level=logical -c fsync=off -c timezone=Asia/Kolkata"
wait "$maven"

POSTGRES_PORT=$port DEBEZIUM_JARS=$scratch/jars python -m pytest -q --basetemp "$scratch/tests" scripts/postgres "$@"
