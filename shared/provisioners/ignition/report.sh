#!/bin/sh
# report.sh seed|agent: tells the broker how provisioning ended, with curl at this guest's seed URL
# or through bootseal-guest. It runs in the guest's state folder, where Ignition has left:
#   platform     what the platform's configs say of units
#   merged       empty, for the same of the config that Ignition fetched, the tenant's included
#   seed-url     empty
#   report.json  empty until the report is made, and removed once the broker has answered
set -eu
export LC_ALL=C
umask 077
sender=$1

# Saves standard input whole or not at all, even through a power cut.
save() {
  cat >draft
  sync draft
  mv draft "$1"
}

# Ignition logs each URL that it fetches, so the journal has one that another config named. Any user
# can log as Ignition, but not as root.
find_seed_url() {
  {
    grep -oE '\.config\.url=[^ ]+' /proc/cmdline || true
    journalctl --boot --output=cat SYSLOG_IDENTIFIER=ignition _UID=0 | grep 'GET '
  } | grep -oE 'https?://[^ "\\]*/seed/[[:alnum:]._-]+/+ignition' | sed -n '1s,/*ignition$,,p'
}

# Ignition caches the config as compact JSON, without the image's own base configs.
list_merged() {
  grep -oE '"name":"[^"]*"|"path":"[^"]*/systemd/[^"]*"' /run/ignition.json |
    cut -d '"' -f 4 | sed 's/\\\\/\\/g'
}

# systemd may be too busy to answer, which must not pass for a boot with no failures.
ask_systemd() {
  until systemctl "$@"; do sleep 2; done
}

property() {
  ask_systemd show --value --property="$2" -- "$1"
}

# mentions LIST NAME: whether the list has the name, a file of that name, or a drop-in for it.
mentions() {
  while read -r line; do
    case $line in "$2" | */"$2" | */"$2".d/*) return 0 ;; esac
  done <"$1"
  return 1
}

# Whether the tenant replaced the file of a unit, or added or replaced one of its drop-ins.
tenant_changed() {
  for name in "$@"; do
    for file in "/etc/systemd/system/$name" "/etc/systemd/system/$name.d"/*; do
      if [ -f "$file" ] && mentions merged "${file##*/}" &&
        ! grep -qFx -e "$file" -e "$(cksum <"$file") ${file##*/}" platform; then
        return 0
      fi
    done
  done
  return 1
}

# Prints nothing for a unit of the image's own. A config may name a unit, its template, or the file
# that it is generated from, such as a Podman container's.
side_of() {
  template=$(printf %s "$1" | sed 's/@.*\./@./')
  for name in "$1" "$template" "$(property "$1" SourcePath)"; do
    if [ -z "$name" ]; then
      return
    elif mentions platform "$name"; then
      if tenant_changed "$1" "$template"; then echo tenant; else echo platform; fi
      return
    elif mentions merged "$name"; then
      echo tenant
      return
    fi
  done
}

units_in() {
  ask_systemd list-units --all --full --plain --no-legend --state="$1" | cut -d ' ' -f 1
}

units_logged() {
  journalctl --boot --output=export _PID=1 "$@" | sed -n 's/^UNIT=//p' | sort -u
}

# unless PROPERTY VALUE: leaves out of a list the units whose property has this value.
unless() {
  while read -r unit; do
    [ "$(property "$unit" "$1")" = "$2" ] || printf '%s\n' "$unit"
  done
}

# systemd does not count a unit as failed while it keeps restarting it. Such a unit may be running
# just now, so this also looks for systemd's message that a unit has failed.
restarting_units() {
  units_in auto-restart | unless Result success
  units_logged --since=-30s MESSAGE_ID=d9b373ed55a64feb8242e02dbe79a49c | unless NRestarts 0
}

# Nor does it count one that it never tried to start, for want of something that the unit needs.
abandoned_units() {
  units_logged JOB_RESULT=dependency JOB_RESULT=assert | while read -r unit; do
    [ "$(property "$unit" InactiveExitTimestampMonotonic)" != 0 ] || printf '%s\n' "$unit"
  done
}

# A backslash is the only character of a unit's name that JSON must escape.
as_failures() {
  while read -r unit; do
    side=$(side_of "$unit")
    [ -z "$side" ] || printf '{"side":"%s","step":"%s"}\n' "$side" "$unit"
  done | sed 's/\\/\\\\/g'
}

list_failures() {
  failed=$(units_in failed,bad-setting | as_failures)
  abandoned=$(abandoned_units | as_failures)
  # What a unit of the platform's lacked may be the tenant's unit that failed.
  case $restarting$failed$abandoned in
  *'"side":"tenant"'*) abandoned=$(printf '%s\n' "$abandoned" | sed '/"side":"platform"/d') ;;
  esac
  # The platform's failures sort first, so the broker's limit never hides one of those.
  printf '%s\n' "$restarting" "$failed" "$abandoned" | sed '/^$/d' | sort -u | head -n 100
}

# A tenant may have given a private key alone, so a .pub file is the second choice.
host_keys() {
  for key in /etc/ssh/ssh_host_*_key; do
    [ ! -s "$key" ] || ssh-keygen -y -P '' -f "$key" || cat "$key.pub" || true
  done | sed -nE 's/^([[:alnum:]@.-]+ [[:alnum:]+/=]+).*/"\1"/p'
}

# Leaves in $restarting the steps that have not recovered by the end of the wait.
wait_until_settled() {
  until systemctl is-system-running | grep -qE 'running|degraded'; do sleep 2; done
  for _ in $(seq 24); do
    restarting=$(restarting_units | as_failures)
    if [ -z "$restarting" ] && { ! command -v sshd >/dev/null || [ -n "$(host_keys)" ]; }; then
      return
    fi
    sleep 5
  done
}

# A live system runs Ignition at every boot. So does Flatcar, unless it detected the first boot.
keeps_seed() {
  [ ! -e /run/ostree-live ] && [ ! -e /run/initramfs/live ] &&
    [ "$(stat --file-system --format=%T /)" != tmpfs ] &&
    ! grep -qE '(flatcar|coreos)\.first_boot=[^d]' /proc/cmdline
}

make_report() {
  wait_until_settled
  failures=$(list_failures | paste -sd ,)
  if [ -n "$failures" ]; then state=failed; else state=ready; fi
  if keeps_seed; then keeps=true; else keeps=false; fi
  # A power cut must not bring back the first-boot flag once the seed has closed.
  sync
  printf '{"state":"%s","failures":[%s],"hostKeys":[%s],"keepsSeed":%s}\n' \
    "$state" "$failures" "$(host_keys | head -n 16 | paste -sd ,)" "$keeps" | save report.json
}

# Succeeds if there is no point in sending the report again.
send_report() {
  if [ "$sender" = agent ]; then
    bootseal-guest report --file report.json
    return
  fi
  # The URL is a secret, and every user can see a program's arguments.
  answer=$(sed 's,.*,url = "&/report",' seed-url | curl --disable --config - --globoff --silent \
    --show-error --max-time 30 --output /dev/null --write-out '%{http_code} %{content_type}' \
    --location --post301 --post302 --post303 \
    --header 'Content-Type: application/json' --data-binary @report.json) || return
  echo "The broker answered the report with ${answer%% *}."
  # Some proxies answer 404 while the broker behind them is down.
  case $answer in 204* | 400* | 404*problem+json* | 409* | 410* | 413*) ;; *) return 1 ;; esac
}

# Only the first boot has these facts, and a unit may reboot before provisioning has ended.
[ -s merged ] || list_merged | save merged
[ "$sender" = agent ] || [ -s seed-url ] || find_seed_url | save seed-url

if [ "$sender" = agent ] || [ -s seed-url ]; then
  [ -s report.json ] || make_report
  pause=1
  until send_report; do sleep $((pause = pause < 30 ? pause * 2 : 60)); done
else
  echo "Ignition did not fetch its config from a seed URL, so there is nowhere to report to."
fi
rm report.json seed-url merged
