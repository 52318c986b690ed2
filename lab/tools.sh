# shellcheck shell=bash
# Programs that only some tests need. Each is installed below TOOLS on its first use.

TRAEFIK=${TOOLS:?}/traefik-3.7.1
python_folder() { echo "$TOOLS/$1-$(cksum <"${HERE:?}/$1-requirements.txt" | cut -d ' ' -f 1)"; }
DASK=$(python_folder dask)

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

install_python() { # folder name modules
  conda_create "$1" python=3.11 pip
  "$1/bin/python" -I -m pip install -q --no-deps --no-compile --root-user-action ignore -r "$HERE/$2-requirements.txt"
  # Pods cannot save bytecode. This compiles what they import, which is a small part of the whole.
  "$1/bin/python" -I -c "import $3"
}

install_oidc() { # folder
  conda_create "$1" nodejs=22
  PATH=$1/bin:$PATH npm install --silent --ignore-scripts --prefix "$1" "oidc-provider@${1##*-}"
}

# Prints the tool's folder.
tool() { # name
  local folder
  mkdir -p "$TOOLS"
  case $1 in
    traefik) folder=$TRAEFIK; once "$folder" conda_create "$folder" "traefik=${folder##*-}" ;;
    helm3) folder=$TOOLS/helm-3.19; once "$folder" conda_create "$folder" "kubernetes-helm=${folder##*-}" ;;
    seaweedfs) folder=$TOOLS/seaweedfs-4.18; once "$folder" conda_create "$folder" "seaweedfs=${folder##*-}" ;;
    oidc) folder=$TOOLS/oidc-provider-9.13.3; once "$folder" install_oidc "$folder" ;;
    dask)
      folder=$DASK
      once "$folder" install_python "$folder" dask 'dask.__main__, distributed.cli.dask_scheduler, distributed.cli.dask_worker'
      ;;
    jupyter)
      folder=$(python_folder jupyter)
      once "$folder" install_python "$folder" jupyter 'jupyterlab.labapp, papermill.cli, ipykernel.kernelapp, jupyter_lsp, notebook_shim'
      ;;
    *) fail "there is no tool $1; see lab/README.md" ;;
  esac
  echo "$folder"
}

# Pushes an image of a Python environment, and prints its name.
image() { # name
  local folder
  case $1 in
    jupyter) folder=$(tool jupyter) ;;
    dask-operator | notes) folder=$(tool dask) ;;
    *) fail "there is no image $1; see lab/README.md" ;;
  esac
  once "${STATE:?}/image-$1" python3 "$HERE/images.py" "$TOOLS/deb/bin/busybox" "127.0.0.1:${REGISTRY_PORT:?}" "$1" "$folder"
  echo "registry.lab/$1:1"
}
