# Functions, expansions, arrays, patterns and arithmetic, for ever, with no other process.
declare -A seen
fibonacci() {
    if (($1 < 2)); then
        ((total += $1))
    else
        fibonacci $(($1 - 1))
        fibonacci $(($1 - 2))
    fi
}
while true; do
    total=0
    fibonacci 6
    for word in {a..e}{1..6}; do
        printf -v line '%s-%05d' "${word^^}" "$total"
        [[ $line =~ ^([A-C])([0-9]) ]] && seen[${BASH_REMATCH[1]}]=${line//0/x}
        case $line in
        *[24]-*) eval "copy=(\"\${seen[@]}\" $word)" ;;
        *) IFS=- read -r left right <<<"$line" && echo "$left ${right#0}" ;;
        esac
    done
done
