# Bash completion for pcap-rec and pcap-an. Subcommands, options, the kinds of their values and
# the names of sources are read from --help, so a new one needs no change here.
# shellcheck shell=bash

# Offers those of the words in $1 that start with $2, each after the prefix $3.
_pcap_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -P "${3-}" -- "$2")
}

# Prints the values of -s, which the help text $1 gives as "Of gpu, pcie and mali, or none".
_pcap_sources() {
	local listed='--sources LIST[[:space:]]+Of([^(]*)'

	[[ $1 =~ $listed ]] && grep -oE '[[:alnum:]_]+' <<<"${BASH_REMATCH[1]}" | grep -vxE 'and|or'
}

# Completes the value of option $2 as the help text $1 describes it; fails if it takes none.
_pcap_value() {
	local word=$3 described="(  |, )$2(, --[a-z-]+)? ([A-Z]+|[a-z]+(\\|[a-z]+)+)[[:space:]]"

	[[ $2 =~ ^--?[a-z][a-z-]*$ && $1 =~ $described ]] || return 1
	case ${BASH_REMATCH[3]} in
	FILE | INPUT | GLOB) compopt -o default ;;
	DIR) compopt -o dirnames ;;
	LIST) _pcap_offer "$(_pcap_sources "$1")" "${word##*,}" "${word%"${word##*,}"}" ;;
	*'|'*) _pcap_offer "${BASH_REMATCH[3]//|/ }" "$word" ;;
	esac
	return 0
}

# Completes an option, its value or a file name, by the help text $1.
_pcap_arguments() {
	local help=$1 word=$2 option=$3

	# Bash makes three words of --option=value.
	[[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}
	_pcap_value "$help" "$option" "$word" && return
	if [[ $word == -* ]]; then
		_pcap_offer "$(sed -nE 's/^ +(-., )?(--[a-z-]+).*/\2/p' <<<"$help"$'\n --help' |
			sort -u)" "$word"
	else
		compopt -o default
	fi
}

_pcap_rec() {
	local i

	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			_command_offset $((i + 1)) # from the bash-completion package
			return
		fi
	done
	_pcap_arguments "$("${1/#\~/$HOME}" --help 2>/dev/null)" "$2" "$3"
}

_pcap_an() {
	local program=${1/#\~/$HOME} subcommand=${COMP_WORDS[1]} subcommands help

	subcommands=$("$program" --help 2>/dev/null | sed -nE 's/^  ([a-z]+) +[A-Z].*/\1/p')
	if ((COMP_CWORD == 1)) && [[ $2 != -* ]]; then
		_pcap_offer "$subcommands" "$2"
		mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -f -- "$2")
		compopt -o filenames
	elif [[ $subcommand == views && $2 != -* ]]; then
		_pcap_offer "$("$program" views | sed -nE '2,$s/^([a-z_]+) .*/\1/p')" "$2"
	else
		grep -qxF -- "$subcommand" <<<"$subcommands" || subcommand=report
		help=$("$program" "$subcommand" --help 2>/dev/null)
		((COMP_CWORD > 1)) || help+=$'\n --version'
		_pcap_arguments "$help" "$2" "$3"
	fi
}

complete -F _pcap_rec pcap-rec
complete -F _pcap_an pcap-an
