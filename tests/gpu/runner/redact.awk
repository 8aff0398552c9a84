# Makes text fit for a public bug report: it replaces the paths and names in the file `table`,
# shortens UUIDs and long lines, and takes control characters out. A line of the table is "path" or
# "word", the private text and its replacement, with tabs between. With keep_words set, names stay:
# that is for the probe's answers, which have none but might share a word with one.

BEGIN {
    LONGEST_LINE = 300
    while ((getline entry < table) > 0) {
        split(entry, field, "\t")
        sub(/\/+$/, "", field[2])
        if (field[2] == "" || field[2] == "root" || (keep_words && field[1] == "word"))
            continue
        # A prefix such as /usr tells nothing, and is part of many other paths.
        if (field[2] == "/usr" || field[2] == "/usr/local")
            continue
        kind[++count] = field[1]
        private[count] = field[2]
        public[count] = field[3]
    }
}

# Replaces `old` wherever it is not part of a longer word, in any case of letters.
function replace(text, old, new,    done, at, before, after) {
    while ((at = index(tolower(text), tolower(old))) > 0) {
        done = done substr(text, 1, at - 1)
        before = substr(done, length(done))
        after = substr(text, at + length(old), 1)
        done = done ((before after) ~ /[A-Za-z0-9]/ ? substr(text, at, length(old)) : new)
        text = substr(text, at + length(old))
    }
    return done text
}

function shorten_uuids(text,    done) {
    while (match(text, /(GPU|MIG)-[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f-]+/)) {
        done = done substr(text, 1, RSTART + 7) "..."
        text = substr(text, RSTART + RLENGTH)
    }
    return done text
}

{
    # A colour code would otherwise pass for the start of the word that follows it.
    gsub(/\033\[[0-9;?]*[A-Za-z]/, "")
    for (i = 1; i <= count; i++)
        if (kind[i] == "path")
            $0 = replace($0, private[i], public[i])
    gsub(/\/home\/[^\/ :'"]+/, "~")
    for (i = 1; i <= count; i++)
        if (kind[i] == "word")
            $0 = replace($0, private[i], public[i])
    $0 = shorten_uuids($0)
    gsub(/\t/, " ")
    gsub(/[^ -~]/, "?")
    print (length($0) > LONGEST_LINE ? substr($0, 1, LONGEST_LINE) "..." : $0)
}
