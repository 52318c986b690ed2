# The arguments are the mode, the exit marker's ID, and the command. In mode "closed" the command has no input. In
# "input" it reads what follows the line that opens the gate. In "terminal" even EOF opens the gate.
landfall_mode=$1 landfall_mark=$2 landfall_program=$3 landfall_stopped=
shift 2
# Hide the shell's own messages about its children, such as "Killed".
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

# containerd starts forwarding input slightly before it starts forwarding output.
sleep 0.02

# Most shells drop variables whose names are not shell identifiers, like spring.profile, and overwrite some others,
# like IFS. Quote the original values of both kinds, and restore them with env.
landfall_odd=$(tr '\n\000' '\001\n' <"/proc/$$/environ" |
  sed -nE "/^(IFS=|PWD=|OLDPWD=|OPTIND=|PPID=|SHLVL=|PS[124]=|[0-9]|[A-Za-z0-9_]*[^A-Za-z0-9_=])/{s/'/'\\\\''/g;s/^/'/;s/\$/'/;p;}" | tr '\n\001' ' \n')
[ -z "$landfall_odd" ] || ! command -v -- "$1" >/dev/null || eval "set -- env $landfall_odd \"\$@\""

if [ "$landfall_mode" = terminal ]; then
  # Only a foreground command gets Ctrl-C and Ctrl-\. When this shell exits, the terminal hangs up.
  trap : INT QUIT
  (landfall_become "$@")
  landfall_code=$?
else
  trap 'landfall_stopped=! landfall_woken=1; kill -s TERM "$!"' TERM
  if [ "$landfall_mode" = input ]; then landfall_become "$@" <&3 & else landfall_become "$@" </dev/null & fi
  # A trapped signal makes wait return above 128 even if the command has exited too, so wait again.
  while landfall_woken=; wait "$!"; landfall_code=$?; [ -n "$landfall_woken" ] && [ "$landfall_code" -gt 128 ]; do :; done
fi

# A runtime may drop unread output when a container exits, so stay alive until Landfall has seen the exit markers.
trap 'exit "$landfall_code"' TERM
landfall_seal() { printf '\033]landfall-end;%s;%s%s\007\n' "$landfall_mark" "$landfall_code" "$landfall_stopped"; }
landfall_seal
[ "$landfall_mode" = terminal ] || landfall_seal >&4
if [ "$landfall_mode" != closed ] || ! landfall_await 10; then
  if [ "$landfall_code$landfall_stopped" = 0 ]; then sleep 10 & else sleep 2 & fi
  wait $!
fi
exit "$landfall_code"
