# Compares the simulator's answers, on standard input, with those in the file that FIXTURE names.

# Sets `name` and `value` from a line of the probe, and returns 0 for any other line.
function parse(line) {
    sub(/[ \r]+$/, "", line)
    if (!match(line, /^[a-z_]+\.[A-Za-z0-9_]+: /))
        return 0
    name = substr(line, 1, RLENGTH - 2)
    value = substr(line, RLENGTH + 1)
    return 1
}

function complain(text) {
    print label ": " text
    failed = 1
}

function compare_answer() {
    if (name == "probe.source") {
        source = value
    } else if (name ~ /^figure\./ || value ~ /^(untried|failed): /) {
        return
    } else if (!(name in simulated)) {
        complain("the probe has no answer called " name)
    } else if (simulated[name] ~ /^untried: /) {
        print label ": " name " is not compared, since here it is " simulated[name]
    } else if (simulated[name] != value) {
        complain(name " is '" value "' there, and '" simulated[name] "' in the simulator")
    } else {
        agreeing[name] = 1
    }
}

parse($0) { simulated[name] = value }

END {
    label = ENVIRON["FIXTURE"]
    sub(/.*\//, "", label)
    while ((status = (getline line < ENVIRON["FIXTURE"])) > 0)
        if (parse(line))
            compare_answer()
    for (name in agreeing)
        count++
    if (status < 0)
        complain("it cannot be read")
    else if (source == "")
        complain("it has no probe.source line to say where it comes from")
    else if (source == "the simulator")
        complain("it is the simulator's own output, which proves nothing")
    else if (!failed && !count)
        complain("it has no behaviour to compare")
    if (!failed)
        print label ": the simulator agrees in " count (count == 1 ? " behaviour" : " behaviours")
    exit failed
}
