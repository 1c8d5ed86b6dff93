# Fields, arrays, patterns, formats and sorting.
function depth(n) { return n < 2 ? n : depth(n - 1) + depth(n - 2) }
{
    for (i = 1; i <= NF; i++) count[tolower($i)]++
    line = gensub(/([a-z]+)([0-9]+)/, "\\2:\\1", "g")
    n = split(line, parts, /[ :]+/)
    asort(parts)
    if (match($0, /[a-f]+[0-9]{2}/)) printf "%s %8.3f %d\n", parts[n], RSTART / 7, depth(5)
    if (NR % 500 == 0) delete count
}
