# The arguments are the mode, the mark for the seal, and the command. In the mode "closed" the command has no input,
# in "input" it has what follows the line that opens the gate, and in "terminal" any read opens the gate.
landfall_mode=$1 landfall_mark=$2 landfall_program=$3 landfall_stopped=
shift 2
# Shells say things of their own about their children.
exec 3<&0 4>&2 2>/dev/null

landfall_say() { printf 'landfall-gate: %s' "$1" >/dev/termination-log; }

# Not every shell's read has a timeout.
landfall_await() {
  sleep "$1" &
  landfall_timer=$!
  (
    read -r _ || [ "$landfall_mode" = terminal ]
    landfall_status=$?
    kill -s KILL "$landfall_timer"
    exit "$landfall_status"
  ) <&3 &
  landfall_reader=$!
  ! wait "$landfall_timer" && wait "$landfall_reader"
}

landfall_become() {
  trap - INT QUIT
  trap 'landfall_say "exec: \"$landfall_program\": there is no such program, or it is not executable"' EXIT
  exec 2>&4 3<&- 4>&-
  exec "$@"
}

landfall_await 60 || { landfall_say "never opened"; exit 125; }

# containerd passes input on a moment before it passes output back.
sleep 0.02

# Most shells drop the variables whose names they could not use themselves, like spring.profile, and set some of
# their own, like IFS. This quotes both sorts.
landfall_odd=$(tr '\n\000' '\001\n' <"/proc/$$/environ" |
  sed -nE "/^(IFS=|PWD=|OLDPWD=|OPTIND=|PPID=|SHLVL=|PS[124]=|[0-9]|[A-Za-z0-9_]*[^A-Za-z0-9_=])/{s/'/'\\\\''/g;s/^/'/;s/\$/'/;p;}" | tr '\n\001' ' \n')
[ -z "$landfall_odd" ] || ! command -v -- "$1" >/dev/null || eval "set -- env $landfall_odd \"\$@\""

if [ "$landfall_mode" = terminal ]; then
  # Only a command in the foreground gets the keys' signals. The end of this shell hangs its terminal up.
  trap : INT QUIT
  (landfall_become "$@")
  landfall_code=$?
else
  trap 'landfall_stopped=! landfall_woken=1; kill -s TERM "$!"' TERM
  if [ "$landfall_mode" = input ]; then landfall_become "$@" <&3 & else landfall_become "$@" </dev/null & fi
  # A signal ends the wait with a code of its own, even if the command has ended too by then.
  while landfall_woken=; wait "$!"; landfall_code=$?; [ -n "$landfall_woken" ] && [ "$landfall_code" -gt 128 ]; do :; done
fi

# A runtime may drop what it has not read when a container ends. So the container lingers, until the seals are seen.
trap 'exit "$landfall_code"' TERM
landfall_seal() { printf '\033]landfall-end;%s;%s%s\007\n' "$landfall_mark" "$landfall_code" "$landfall_stopped"; }
landfall_seal
[ "$landfall_mode" = terminal ] || landfall_seal >&4
if [ "$landfall_mode" != closed ] || ! landfall_await 10; then
  if [ "$landfall_code$landfall_stopped" = 0 ]; then sleep 10 & else sleep 2 & fi
  wait $!
fi
exit "$landfall_code"
