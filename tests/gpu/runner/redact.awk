# Makes text fit for a public bug report: it replaces the paths and names in the file `table`,
# hides the directories of other paths, shortens UUIDs and long lines, and takes control characters
# out. A line of the table is "path" or "word", the private text and its replacement, with tabs
# between. With keep_words set, names and other paths stay: that is for the probe's answers, which
# have no private ones but might share a word with one.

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

# Directories may be named after a project or a person, so only the file's name is kept. The paths
# of the system and of the test itself stay whole, and so does a module's path in site-packages.
function hide_directories(text,    done, path) {
    while (match(text, /~?(\/[^\/ \t:;,=()'"]+)(\/+[^\/ \t:;,=()'"]+)+/)) {
        done = done substr(text, 1, RSTART - 1)
        path = substr(text, RSTART, RLENGTH)
        text = substr(text, RSTART + RLENGTH)
        if (done ~ /(WORK|PREFIX|SOURCE)$/ || path ~ /^\/(bin|dev|etc|lib|lib64|proc|sbin|sys|usr)\//)
            done = done path
        else if (match(path, /\/(site|dist)-packages\/.*/) || match(path, /\/[^\/]+$/))
            done = done (path ~ /^~/ ? "~" : "") "/..." substr(path, RSTART)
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
    if (!keep_words)
        $0 = hide_directories($0)
    for (i = 1; i <= count; i++)
        if (kind[i] == "word")
            $0 = replace($0, private[i], public[i])
    $0 = shorten_uuids($0)
    gsub(/\t/, " ")
    gsub(/[^ -~]/, "?")
    print (length($0) > LONGEST_LINE ? substr($0, 1, LONGEST_LINE) "..." : $0)
}
