# shellcheck shell=bash
# Programs that only some tests need. Each is installed below TOOLS on its first use.

TRAEFIK=${TOOLS:?}/traefik-3.7.1
DASK=$TOOLS/dask-$(cksum <"${HERE:?}/dask-requirements.txt" | cut -d ' ' -f 1)

fail() { echo "lab: $1" >&2; exit 1; }

locked() { # path command...
  (flock 8; "${@:2}") 8>"$1.lock"
}

# The mark is made last, so that an interrupted command is run again.
unless_done() { # path command...
  [[ ! -e $1.done ]] || return 0
  "${@:2}" >&2
  touch "$1.done"
}

once() { locked "$1" unless_done "$@"; }

conda_create() { # folder packages...
  [[ -n ${CONDA:-} ]] || fail "it needs micromamba, mamba or conda"
  rm -rf "$1"
  "$CONDA" create -q -y -c conda-forge -p "$@"
}

install_dask() {
  conda_create "$DASK" python=3.11 pip
  "$DASK/bin/python" -I -m pip install -q --no-deps --no-compile --root-user-action ignore -r "$HERE/dask-requirements.txt"
  # Pods cannot save bytecode. This compiles what they import, which is a small part of the whole.
  "$DASK/bin/python" -I -c 'import dask.__main__, distributed.cli.dask_scheduler, distributed.cli.dask_worker'
}

# Prints the tool's folder.
tool() { # name
  local folder
  mkdir -p "$TOOLS"
  case $1 in
    traefik) folder=$TRAEFIK; once "$folder" conda_create "$folder" "traefik=${folder##*-}" ;;
    helm3) folder=$TOOLS/helm-3.19; once "$folder" conda_create "$folder" "kubernetes-helm=${folder##*-}" ;;
    dask) folder=$DASK; once "$folder" install_dask ;;
    *) fail "there is no tool $1; see lab/README.md" ;;
  esac
  echo "$folder"
}
