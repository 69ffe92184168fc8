package sqlite

import "modernc.org/sqlite"

// A process loses all of its POSIX locks on a file when it closes any descriptor
// of that file, as after reading it for a checksum. The next process to open and
// close the database then believes that it is alone, and deletes the write-ahead
// log that this one goes on writing to. Linux has locks that belong to one open
// file instead, and the driver can use those.
//
// The choice holds for the whole process and must come before its first lock,
// which may be on the application's own connection. So it cannot wait for Open.
func init() {
	_, _ = sqlite.OFDLocking(true) // fails on other systems, which have nothing better
}
