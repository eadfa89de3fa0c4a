# Answers requests on the server's host. It is sent as one line, so each line
# must end a command or open a block, and a comment needs a line of its own.
#
# A request is an operation, its arguments and an empty line, each on a line of
# its own. Arguments are only ever data. The reply ends with a line of one dot.
LC_ALL=C; PATH=$PATH:/usr/sbin:/sbin; export LC_ALL PATH;
exec 2>/dev/null;

hello() { echo "hello $(uname -s) $(getconf PAGESIZE)"; };
files() { grep -as '' /dev/null "$@"; };
numbered() { for dir do (cd "$dir" && echo "$dir" [0-9]*); done; };
count() { [ "$2" = "/proc/$1/fd/*" ] || echo "$1 $(($# - 1))"; };
descriptors() { for pid do count "$pid" /proc/"$pid"/fd/*; done; };
sockets() { ls -ln "$@" /dev/null | grep -e '^/proc/' -e ' socket:'; };
size() { [ -f "$1" ] && [ -r "$1" ] && wc -c <"$1"; };
read_at() { [ -f "$1" ] && { tail -c "+$2" <"$1" | head -c "$3"; echo; } | sed 's/^/|/'; };
# With -l, ss would have the kernel go through all sockets. The tables list listeners first,
# so sed need not read the connections.
listeners() {
	ss -tnme state listening "sport = :$1" ||
	for table in /proc/net/tcp /proc/net/tcp6; do sed -n -e 1d -e '/ 0A /!q' -e p "$table"; done;
};
# The name of a socket or a file could hold a line of one dot.
tables() {
	{ ss -tnme state listening; [ "$2" = none ] || ss -tnie state established state syn-sent "$2"; ss "$1"; } | grep -avx '[.]';
};
glob() { (IFS=; printf '%s\n' $1) | grep -avx '[.]'; };

while IFS= read -r op; do
	set --;
	while IFS= read -r word && [ -n "$word" ]; do set -- "$@" "$word"; done;
	case $op in hello | files | numbered | descriptors | sockets | size | read_at | listeners | tables | glob) "$op" "$@" </dev/null;; esac;
	echo .;
done
