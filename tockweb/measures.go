package tockweb

// A sourceType says what the page calls a type of source, and which of its figures
// it shows.
type sourceType struct {
	page         string // the last element of its screen's path
	title        string
	noun, plural string // for it in a sentence, and for several
	section      string // of the navigation
	items        string // what it counts
	lateness     string // what its lateness is measured between

	gauges   []measure
	counters []measure // the first is the source's headline, and the first two are charted
}

// A measure is one figure of a sample.
type measure struct {
	label string
	of    func(*sample) float64
}

func (m measure) named(label string) measure { return measure{label, m.of} }

var (
	pendingGauge = measure{"pending", func(s *sample) float64 { return float64(s.pending) }}
	runningGauge = measure{"running", func(s *sample) float64 { return float64(s.running) }}
	waitingGauge = measure{"waiting", func(s *sample) float64 { return float64(s.waiting) }}
	heldGauge    = measure{"held by limits", func(s *sample) float64 { return float64(s.held) }}
	overdueGauge = measure{"most overdue", func(s *sample) float64 { return s.overdue.Seconds() }}

	doneCounter      = measure{"done", func(s *sample) float64 { return float64(s.done) }}
	failedCounter    = measure{"failed", func(s *sample) float64 { return float64(s.failed) }}
	canceledCounter  = measure{"canceled", func(s *sample) float64 { return float64(s.canceled) }}
	refusedCounter   = measure{"refused", func(s *sample) float64 { return float64(s.refused) }}
	retriedCounter   = measure{"retried", func(s *sample) float64 { return float64(s.retried) }}
	skippedCounter   = measure{"skipped", func(s *sample) float64 { return float64(s.skipped) }}
	coalescedCounter = measure{"coalesced", func(s *sample) float64 { return float64(s.coalesced) }}
	snoozedCounter   = measure{"snoozed", func(s *sample) float64 { return float64(s.snoozed) }}
	abortedCounter   = measure{"aborted", func(s *sample) float64 { return float64(s.aborted) }}
	stallsCounter    = measure{"stalled", func(s *sample) float64 { return float64(s.stalls) }}
	slotsCounter     = measure{"slots in use", func(s *sample) float64 { return s.runningSeconds }}

	schedulerSlotsCounter = measure{"", func(s *sample) float64 { return s.schedulerSeconds }}
)

var (
	queueType = &sourceType{
		page: "queue", title: "Queue", noun: "queue", plural: "queues", section: "Queues", items: "runs",
		lateness: "From a job's due time to its start",
		gauges:   []measure{runningGauge},
		counters: []measure{
			doneCounter, failedCounter, snoozedCounter, abortedCounter,
			canceledCounter.named("put back unfinished"), refusedCounter.named("lost their lease"),
		},
	}
	groupType = &sourceType{
		page: "group", title: "Group", noun: "group", plural: "groups", section: "Groups", items: "tasks",
		lateness: "From a task's deadline to its start",
		gauges:   []measure{pendingGauge, runningGauge, heldGauge},
		counters: []measure{doneCounter, failedCounter, retriedCounter, skippedCounter, coalescedCounter, canceledCounter, refusedCounter},
	}
	wheelType = &sourceType{
		page: "wheel", title: "Wheel", noun: "wheel", plural: "wheels", section: "Timers", items: "timers",
		lateness: "From a timer's deadline to its firing",
		gauges:   []measure{pendingGauge},
		counters: []measure{doneCounter.named("fired"), canceledCounter.named("stopped")},
	}
	timeoutsType = &sourceType{
		page: "timeouts", title: "Timeouts", noun: "Timeouts", plural: "Timeouts", section: "Timers", items: "keys",
		lateness: "From a key's deadline to its expiry",
		gauges:   []measure{pendingGauge},
		counters: []measure{doneCounter.named("expired"), canceledCounter.named("deleted")},
	}
	schedulerType = fairType("scheduler", "schedulers")
	classType     = fairType("class", "classes")

	// sourceTypes is in the order of the page.
	sourceTypes = []*sourceType{queueType, groupType, wheelType, timeoutsType, schedulerType, classType}
)

func fairType(noun, plural string) *sourceType {
	return &sourceType{
		page: noun, title: capitalized(noun), noun: noun, plural: plural, section: "CPU", items: "tasks",
		lateness: "From being ready to getting a slot",
		gauges:   []measure{pendingGauge, runningGauge, waitingGauge},
		counters: []measure{doneCounter, failedCounter, canceledCounter, refusedCounter, stallsCounter},
	}
}
