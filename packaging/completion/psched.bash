# shellcheck shell=bash
# Completion for all of psched's commands. Options are read from each command's --help, and what
# may follow an option from the name that --help gives its value.

_psched_commands=(psched apbasil apkill aprun apstat apwait cnselect psched_fit psched_job psched_mpiexec psched_sim psched_slurm psmgr psview xtprocadmin)

# _psched_read_help COMMAND...: fills the caller's value_of, by option, and its subcommands.
_psched_read_help() {
  local line heading='' words name value
  while IFS= read -r line; do
    [[ $line == [A-Z]*: ]] && heading=$line
    [[ $line == '  '[!\ ]* ]] || continue
    line=${line:2}
    IFS=', ' read -ra words <<<"${line%%  *}"
    [[ $heading == Subcommands: ]] && subcommands+=("${words[0]}")
    value=${words[-1]}
    [[ $value == -* ]] && value=''
    for name in "${words[@]}"; do
      [[ $name == -* ]] && value_of[$name]=$value
    done
  done < <("$@" --help 2>/dev/null)
}

# _psched_run NAME [ARGUMENT]...: the one that stands beside the command that is being completed.
_psched_run() {
  "$beside$1" "${@:2}" 2>/dev/null
}

_psched_offer() {
  mapfile -t COMPREPLY < <(compgen "$@" -- "$word")
}

# The last of several with commas between.
_psched_offer_list() {
  mapfile -t COMPREPLY < <(compgen -P "${word%"${word##*,}"}" "$@" -- "${word##*,}")
}

_psched_offer_files() {
  compopt -o filenames 2>/dev/null
  _psched_offer "$@"
}

_psched_apids() {
  _psched_run apstat -a -p | awk '$1 ~ /^[0-9]+$/ { print $1 }'
}

# The ids and names of the detached jobs that have not ended.
_psched_jobs() {
  _psched_run apstat | awk '/^Detached jobs/ { jobs = 1 }
    jobs && $1 ~ /^[0-9]+$/ { print $1; if ($2 ~ /^[[:alnum:]_.+-]+$/) print $2 }'
}

_psched_paths() {
  _psched_run psmgr -c list | awk '/^\// { print $1 }'
}

# The inside of psmgr -c "...".
_psched_psmgr_line() {
  local typed
  word=${word#[\"\']}
  read -ra typed <<<"$word"
  local before=${word%"${word##* }"} choices
  case ${typed[0],,}:$before in
    *:) choices=$(_psched_run psmgr -c help | awk '{ print $1 }') ;;
    get:* | set:* | unset:* | list:* | new:*) choices=$(_psched_paths) ;;
    hold:* | release:* | requeue:*) choices=$(_psched_jobs) ;;
    *) choices=$(_psched_apids) ;;
  esac
  mapfile -t COMPREPLY < <(compgen -P "$before" -W "$choices" -- "${word##* }")
}

# _psched_value OPTION NAME: completes an option's value, which --help calls NAME.
_psched_value() {
  case $command:$1:$2 in
    aprun:*:HOW) _psched_offer -W 'cpu depth core numa_node none' ;;
    aprun:*:MODE) _psched_offer -W 'share exclusive' ;;
    aprun:*:IDS) _psched_offer_list -W "$(_psched_jobs | grep -x '[0-9]*')" ;;
    aprun:*:WHEN) _psched_offer -W 'now tomorrow' ;;
    aprun:*:WAY) _psched_offer -W 'sleep spawn' ;;
    psched_mpiexec:*:UNIT) _psched_offer -W 'core hwthread numa socket none' ;;
    psched_sim:--policy:*) _psched_offer -W 'fcfs easy gang' ;;
    psmgr:*:LINE) _psched_psmgr_line ;;
    psview:--by:*) _psched_offer_list -W 'user group day week month' ;;
    apkill:*:USER | apstat:*:USER) _psched_offer_list -u ;;
    xtprocadmin:*:NAME*) _psched_offer -W 'label0 label1 label2 label3 status mode' ;;
    *:FILE* | aprun:*:PATTERN) _psched_offer_files -f ;;
    *:DIR) _psched_offer_files -d ;;
    *:USER) _psched_offer -u ;;
    *:SIG) _psched_offer -W "$(_psched_run apkill -l)" ;;
    *:WHEN) _psched_offer -W 'now today yesterday' ;;
    *:FIELD | *:EXPRESSION) _psched_offer -W "$(_psched_run cnselect -l)" ;;
    *:PATH=*) _psched_offer -W "$(_psched_paths)" ;;
    *\|*) _psched_offer -W "${2//|/ }" ;;
  esac
}

_psched_operand() {
  case $command:$previous in
    apkill:* | apstat:*) _psched_offer -W "$(_psched_apids) $(_psched_jobs)" ;;
    apwait:* | psview:--jobs) _psched_offer -W "$(_psched_jobs)" ;;
    aprun:* | psched_mpiexec:*) _psched_offer_files -c ;;
    cnselect:*) _psched_offer -W "$(_psched_run cnselect -l)" ;;
    psched_sim:*) _psched_offer_files -f ;;
    xtprocadmin:s) _psched_offer -W 'up admindown' ;;
    xtprocadmin:m) _psched_offer -W 'batch interactive any' ;;
    *) _psched_offer -W "${subcommands[*]:-${!value_of[*]}}" ;;
  esac
}

# Whether the cursor is among the arguments of the program that aprun runs.
_psched_past_program() {
  local at past=false
  for ((at = 1; at < COMP_CWORD; ++at)); do
    case ${COMP_WORDS[at]} in
      :) past=false ;;
      =) ((++at)) ;;
      -*) [[ ${value_of[${COMP_WORDS[at]}]-} && ${COMP_WORDS[at + 1]} != = ]] && ((++at)) ;;
      *) past=true ;;
    esac
  done
  $past
}

_psched() {
  local program=${COMP_WORDS[0]/#\~/$HOME} word=${COMP_WORDS[COMP_CWORD]-}
  local command=${program##*/} previous=${COMP_WORDS[COMP_CWORD - 1]} subcommands=()
  local beside=${program%"$command"}
  local -A value_of=()
  COMPREPLY=()
  # bash cuts --name=value into three words.
  if [[ $word == = ]]; then
    word=''
  elif [[ $previous == = ]]; then
    previous=${COMP_WORDS[COMP_CWORD - 2]}
  fi

  _psched_read_help "$program"
  if ((COMP_CWORD > 1)) && [[ " ${subcommands[*]} " == *" ${COMP_WORDS[1]} "* ]]; then
    value_of=() subcommands=()
    _psched_read_help "$program" "${COMP_WORDS[1]}"
  fi

  if [[ $command == aprun || $command == psched_mpiexec ]] && _psched_past_program; then
    _psched_offer_files -f
  elif [[ $previous && ${value_of[$previous]-} ]]; then
    _psched_value "$previous" "${value_of[$previous]}"
  elif [[ $command == apkill && $word == -[A-Z]* ]]; then
    mapfile -t COMPREPLY < <(compgen -P - -W "$(_psched_run apkill -l)" -- "${word#-}")
  elif [[ $word == -* ]]; then
    _psched_offer -W "${!value_of[*]}"
  else
    _psched_operand
  fi
}

complete -F _psched "${_psched_commands[@]}"
