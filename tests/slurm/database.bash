# shellcheck shell=bash
# Accounting for the cluster of cluster.bash: slurmdbd and MariaDB, with the account lab.

# Prints why they cannot start here, or fails.
database_obstacle() {
    ! PATH=$PATH:/usr/sbin type slurmdbd mariadbd my_print_defaults &>/dev/null &&
        echo "it needs slurmdbd and MariaDB; run scripts/setup cluster"
}

# MariaDB listens only on a socket, and never waits for the disk.
start_database() {
    local port address
    address=$(sed -En 's/^SlurmctldHost=.*\((.*)\)/\1/p' "$CLUSTER/slurm.conf")
    port=$(free_port)
    mariadb-install-db --no-defaults --force --skip-test-db --datadir="$CLUSTER/database" \
        --innodb-log-file-size=16M --debug-no-sync >>"$CLUSTER/start.log" 2>&1
    mkdir "$CLUSTER/database/slurm_acct_db" # slurmdbd fails after creating it with some libmariadb
    start_daemon setsid --fork mariadbd --no-defaults --user="$(id -un)" --datadir="$CLUSTER/database" \
        --socket="$CLUSTER/mariadb.socket" --pid-file="$CLUSTER/mariadbd.pid" --skip-networking \
        --skip-grant-tables --innodb-log-file-size=16M --innodb-flush-log-at-trx-commit=0 --debug-no-sync
    install -m 600 /dev/stdin "$CLUSTER/slurmdbd.conf" <<END
AuthType=auth/munge
AuthInfo=socket=$CLUSTER/munge.socket
DbdHost=localhost
DbdPort=$port
CommunicationParameters=NoInAddrAny
SlurmUser=$(id -un)
PidFile=$CLUSTER/slurmdbd.pid
LogFile=$CLUSTER/slurmdbd.log
StorageType=accounting_storage/mysql
END
    cat >>"$CLUSTER/slurm.conf" <<END
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=$address
AccountingStoragePort=$port
AccountingStoragePass=$CLUSTER/munge.socket
AccountingStorageEnforce=limits,qos
AccountingStorageTRES=gres/gpu
END
    start_munge
    eventually test -S "$CLUSTER/mariadb.socket"
    MYSQL_UNIX_PORT=$CLUSTER/mariadb.socket start_daemon slurmdbd
    eventually real sacctmgr show qos || { tail -n 20 "$CLUSTER"/*.log && false; }
    real sacctmgr -i add cluster gpulot
    real sacctmgr -i add account lab
    real sacctmgr -i add user "$(id -un)" DefaultAccount=lab
}
