module github.com/tocklib/tock

go 1.26.0

// Every program that imports tock gets at least these versions, so each is the
// oldest that has what tock uses and its security fixes. See CONTRIBUTING.md.
require (
	github.com/alecthomas/kong v1.6.0
	github.com/dustin/go-humanize v1.1.0
	github.com/jackc/pgx/v5 v5.14.1 // checks the host name under sslmode=verify-ca; no SQL injection in the simple protocol
	github.com/netresearch/go-cron v0.19.0 // the parse options against which stored specs are tested
	github.com/prometheus/client_golang v1.19.1 // the first to require protobuf's fix of CVE-2024-24786
	github.com/prometheus/common v0.48.0
	golang.org/x/sys v0.49.0 // what the SQLite driver requires
	modernc.org/sqlite v1.64.0 // only its latest release gets security fixes
)

require (
	github.com/beorn7/perks v1.0.1 // indirect
	github.com/cespare/xxhash/v2 v2.2.0 // indirect
	github.com/google/uuid v1.6.0 // indirect
	github.com/jackc/pgpassfile v1.0.0 // indirect
	github.com/jackc/pgservicefile v0.0.0-20240606120523-5a60cdf6a761 // indirect
	github.com/jackc/puddle/v2 v2.2.4 // indirect
	github.com/mattn/go-isatty v0.0.24 // indirect
	github.com/ncruces/go-strftime v1.1.0 // indirect
	github.com/prometheus/client_model v0.5.0 // indirect
	github.com/prometheus/procfs v0.12.0 // indirect
	github.com/remyoudompheng/bigfft v0.0.0-20230129092748-24d4a6f8daec // indirect
	golang.org/x/sync v0.24.0 // indirect
	golang.org/x/text v0.41.0 // indirect
	google.golang.org/protobuf v1.33.0 // indirect
	modernc.org/libc v1.80.1 // indirect
	modernc.org/mathutil v1.7.1 // indirect
	modernc.org/memory v1.12.1 // indirect
)
