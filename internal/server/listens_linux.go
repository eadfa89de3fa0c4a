package server

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// anyListens reports whether one of the processes holds a listening TCP or Unix socket.
func anyListens(pids []int) bool {
	held := map[string]bool{}
	for _, pid := range pids {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, file := range files {
			target, _ := os.Readlink(file)
			if inode, ok := strings.CutPrefix(target, "socket:["); ok {
				held[strings.TrimSuffix(inode, "]")] = true
			}
		}
	}
	return len(held) > 0 && (unixTable.lists("unix", held) || tcpTable.lists("tcp", held) || tcpTable.lists("tcp6", held))
}

// socketTable is the layout of a file in /proc/net.
type socketTable struct {
	// listening is what a listener has in the fourth column.
	listening   string
	inodeColumn int
	// listenersFirst spares the reading of many thousand connections.
	listenersFirst bool
}

var (
	tcpTable  = socketTable{"0A", 9, true}
	unixTable = socketTable{"00010000", 6, false}
)

// lists reports whether the file has a listener with one of the inodes.
func (t socketTable) lists(name string, inodes map[string]bool) bool {
	file, err := os.Open("/proc/net/" + name)
	if err != nil {
		return false
	}
	defer file.Close()
	rows := bufio.NewScanner(file)
	for rows.Scan(); rows.Scan(); { // The first row has the titles.
		words := strings.Fields(rows.Text())
		isListener := len(words) > t.inodeColumn && words[3] == t.listening
		if isListener && inodes[words[t.inodeColumn]] {
			return true
		} else if !isListener && t.listenersFirst {
			break
		}
	}
	return false
}
