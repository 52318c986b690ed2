# shellcheck shell=bash
# Sourced by the scripts that need PostgreSQL.

# Starts a throwaway PostgreSQL on loopback, and points LANDFALL_TEST_POSTGRES at it. stop_postgres removes it.
start_postgres() {
  local port
  POSTGRES_BIN=$(find_postgres)
  POSTGRES_FOLDER=$(mktemp -d)
  if ((EUID == 0)); then chown nobody "$POSTGRES_FOLDER"; fi
  port=$(python3 -c 'import socket; s = socket.create_server(("127.0.0.1", 0)); print(s.getsockname()[1])')
  run_postgres initdb --username landfall --auth trust --encoding UTF8 --no-locale --no-sync >/dev/null
  run_postgres pg_ctl start --silent --log "$POSTGRES_FOLDER/log" \
    --options "-p $port -h 127.0.0.1 -k $POSTGRES_FOLDER -c max_connections=300 -c fsync=off"
  export LANDFALL_TEST_POSTGRES=postgres://landfall@127.0.0.1:$port PATH=$PATH:$POSTGRES_BIN
}

stop_postgres() {
  if [[ -n ${POSTGRES_FOLDER:-} ]]; then
    run_postgres pg_ctl stop --silent --mode immediate || true
    rm -rf "$POSTGRES_FOLDER"
  fi
}

find_postgres() {
  local found
  for _ in first second; do
    found=$(type -P initdb || find /usr/lib/postgresql -name initdb 2>/dev/null | sort -V | tail -1)
    if [[ -n $found ]]; then
      dirname "$found"
      return
    fi
    install_packages postgresql
  done
}

# PostgreSQL refuses to run as root.
run_postgres() { # program, arguments
  local as=()
  if ((EUID == 0)); then as=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups); fi
  (cd "$POSTGRES_FOLDER" && PGDATA=$POSTGRES_FOLDER/data "${as[@]}" "$POSTGRES_BIN/$1" "${@:2}")
}

install_packages() {
  if ((EUID != 0)) || ! type apt-get >/dev/null 2>&1; then
    echo "The tests need these packages, or their like: $*" >&2
    exit 1
  fi
  (apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@") >&2
}
